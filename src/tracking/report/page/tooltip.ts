import { HP, SIZE } from '../data.js';
import { el } from './dom.js';
import { describeMutation, type Family, shapeOf, type TreeNode } from './family.js';
import { short } from './format.js';

const GAP = 14;

const tip = el('div', 'tip');
tip.role = 'status';
tip.hidden = true;

export function hideTip(): void {
  tip.hidden = true;
}

/** Shows the tooltip next to the viewport coordinates `x` and `y`. */
export function showTip(x: number, y: number, title: string, rows: readonly (readonly [string, string])[]): void {
  tip.replaceChildren(
    el('b', '', title),
    el('dl', '', ...rows.flatMap(([name, value]) => [el('dt', '', name), el('dd', '', value)])),
  );
  document.body.append(tip);
  tip.hidden = false;
  const place = (at: number, size: number, room: number): string =>
    `${Math.max(4, at + GAP + size < room ? at + GAP : at - GAP - size)}px`;
  tip.style.left = place(x, tip.offsetWidth, document.documentElement.clientWidth);
  tip.style.top = place(y, tip.offsetHeight, innerHeight);
}

export function showNodeTip(x: number, y: number, node: TreeNode, { varying, line }: Family): void {
  const { id, generation, origin, fitness, attributes } = node;
  const rows: [string, string][] = [['fitness', fitness === null ? 'diverged' : short(fitness)]];
  if (origin) rows.push([origin.id === id ? 'before' : 'copy of', `#${origin.id}, fitness ${short(origin.fitness)}`]);
  if (node.mutation) rows.push(['mutation', describeMutation(node)]);
  for (const attribute of varying)
    if (attribute.startsWith(HP)) rows.push([attribute.slice(HP.length), short(attributes[attribute])]);
  if (shapeOf(node)) rows.push(['layers', shapeOf(node)]);
  rows.push(['parameters', short(attributes[SIZE])]);
  showTip(x, y, `#${id} in generation ${generation}${node === line.at(-1) ? ': the elite' : ''}`, rows);
}

addEventListener('scroll', hideTip);
