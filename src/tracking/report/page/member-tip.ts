import { HP, SIZE } from '../data.js';
import { describeMutation, type Family, shapeOf, type TreeNode, tiedWith } from './family.js';
import { counted, listed, short } from './format.js';
import type { TipContent } from './tooltip.js';

const MAX_LISTED_TIES = 5;

/** What the tooltip says about one member in one generation. */
export function memberTip(node: TreeNode, family: Family): TipContent {
  const { id, generation, origin, fitness, attributes } = node;
  const { varying, line, confirmedFitness, isRated, measure } = family;
  const isElite = node === line.at(-1);
  const rows: [string, string][] = [];
  if (isElite && confirmedFitness !== undefined)
    rows.push(
      [measure, `${short(fitness)} in this generation`],
      [isRated ? 'rated now' : 'confirmed', short(confirmedFitness)],
    );
  else rows.push([measure, fitness === null ? 'diverged' : short(fitness)]);
  const ties = tiedWith(node, family).map((other) => `#${other.id}`);
  if (ties.length > 0)
    rows.push(['tied with', ties.length > MAX_LISTED_TIES ? counted(ties.length, 'member') : listed(ties)]);
  if (origin)
    rows.push([origin.id === id ? 'before' : 'copy of', `#${origin.id}, ${measure} ${short(origin.fitness)}`]);
  if (node.mutation) rows.push(['mutation', describeMutation(node)]);
  for (const attribute of varying)
    if (attribute.startsWith(HP)) rows.push([attribute.slice(HP.length), short(attributes[attribute])]);
  if (shapeOf(node)) rows.push(['layers', shapeOf(node)]);
  rows.push(['parameters', short(attributes[SIZE])]);
  return { title: `#${id} in generation ${generation}${isElite ? ': the elite' : ''}`, rows };
}
