// What evolution did, in sentences and in tables.
import { HP, minMedianMax, SIZE } from '../data.js';
import { el, legendEntry, section, table } from './dom.js';
import {
  byFitness,
  describeMutation,
  type Family,
  KIND_NAMES,
  KINDS,
  shapeOf,
  type TreeNode,
  tiedWith,
} from './family.js';
import { counted, listed, short } from './format.js';

const scoreOf = ({ fitness }: TreeNode): string => (fitness === null ? 'diverged' : short(fitness));
const mutationOf = (node: TreeNode): HTMLElement => legendEntry(`dot ${node.kind}`, describeMutation(node));

function describeRank(node: TreeNode, family: Family): string {
  const peers = family.nodes[node.generation - 1];
  const rank = 1 + peers.filter(({ fitness }) => (fitness ?? -Infinity) > (node.fitness ?? -Infinity)).length;
  const ties = tiedWith(node, family).length;
  if (ties === 0) return `ranked ${rank} of ${peers.length}`;
  if (ties === peers.length - 1) return `tied with ${ties === 1 ? 'the other member' : `all ${ties} others`}`;
  return `shared rank ${rank} of ${peers.length} with ${counted(ties, 'other')}`;
}

function describeAncestry(family: Family): string[] {
  const { nodes, line, evolved } = family;
  if (!evolved) return nodes.length > 1 ? ['No member was copied or mutated: each trained on its own.'] : [];
  const [root] = line;
  const mutated = line.filter(({ mutation }) => mutation);
  const kinds = KINDS.flatMap((kind) => {
    const count = mutated.filter((node) => node.kind === kind).length;
    return count > 0 ? `${count} ${KIND_NAMES[kind].toLowerCase()}` : [];
  });
  const peers = nodes[root.generation - 1];
  const start = root.id === line[line.length - 1].id ? 'It' : `It descends from #${root.id}, which`;
  const sentences =
    line.length === 1
      ? []
      : [
          `${start} ${describeRank(root, family)} at first. Its line had ${mutated.length === 0 ? 'no mutation' : `${counted(mutated.length, 'mutation')}: ${listed(kinds)}`}.`,
        ];
  const singleRootRow = nodes.find((row) => row.every((node) => node.rootSlot === row[0].rootSlot));
  const survivingRoots = new Set(nodes[nodes.length - 1].map((node) => node.rootSlot)).size;
  if (peers.length === 1) return sentences;
  return [
    ...sentences,
    singleRootRow
      ? `From generation ${singleRootRow[0].generation} on, every member descends from #${nodes[0][singleRootRow[0].rootSlot].id}.`
      : `${survivingRoots} of the first ${peers.length} members still have descendants.`,
  ];
}

function describeChanges({ line, varying, annealed }: Family): string[] {
  const [first, elite] = [line[0], line[line.length - 1]];
  const moves = varying
    .filter((attribute) => !annealed.has(attribute))
    .filter((attribute) => attribute.startsWith(HP) && first.attributes[attribute] !== elite.attributes[attribute])
    .map(
      (attribute) =>
        `${attribute.slice(HP.length)} from ${short(first.attributes[attribute])} to ${short(elite.attributes[attribute])}`,
    );
  if (shapeOf(first) !== shapeOf(elite)) moves.push(`the hidden layers from ${shapeOf(first)} to ${shapeOf(elite)}`);
  else if (first.attributes[SIZE] !== elite.attributes[SIZE])
    moves.push(`the parameters from ${short(first.attributes[SIZE])} to ${short(elite.attributes[SIZE])}`);
  return moves.length > 0 ? [`Along its line, evolution took ${listed(moves)}.`] : [];
}

export function summarySection(family: Family): HTMLElement | undefined {
  const { nodes, line, varying, confirmedFitness, isRated, measure } = family;
  const elite = line.at(-1);
  if (!elite) return undefined;
  const median = (row: TreeNode[]): string => short(minMedianMax(row.map(({ fitness }) => fitness))?.[1]);
  const values = varying
    .filter((attribute) => attribute.startsWith(HP))
    .map((attribute) => [attribute.slice(HP.length), short(elite.attributes[attribute])]);
  if (shapeOf(elite)) values.push(['layers', shapeOf(elite)]);
  const fitness =
    confirmedFitness === undefined
      ? `, with a ${measure} of ${scoreOf(elite)}`
      : isRated
        ? `. It was rated ${scoreOf(elite)} then, and is rated ${short(confirmedFitness)} now`
        : `. It scored ${scoreOf(elite)} in that generation, and its confirmed fitness, from further episodes, is ${short(confirmedFitness)}`;
  const sentences = [
    `The elite is #${elite.id} as it was in generation ${elite.generation}${fitness}.`,
    ...describeAncestry(family),
    ...describeChanges(family),
  ];
  if (nodes.length > 1)
    sentences.push(`The median ${measure} went from ${median(nodes[0])} to ${median(nodes[nodes.length - 1])}.`);
  return section(
    'story',
    'What evolution did',
    undefined,
    el('ul', '', ...sentences.map((sentence) => el('li', '', sentence))),
    values.length > 0 &&
      el(
        'div',
        'chips',
        'The elite has',
        ...values.map(([name, value]) => el('span', '', `${name} `, el('b', '', value))),
      ),
  );
}

export function eliteLineSection({ line, isRated }: Family): HTMLElement {
  const rows = line
    .filter(({ mutation }) => mutation)
    .map((node) => [String(node.generation), mutationOf(node), node.origin && scoreOf(node.origin), scoreOf(node)]);
  const lead =
    rows.length > 0
      ? `${isRated ? 'The rating' : 'Fitness'} is that of the generation before and after, so it includes training.`
      : 'There were none.';
  return section(
    'line',
    'Mutations in the elite’s line',
    lead,
    rows.length > 0 && table(['Generation', 'Mutation', 'Before', 'After'], rows, [0, 1]),
  );
}

/**
 * How often each kind of mutation survived selection. The member that elitism keeps is left out: it is the best and is
 * never mutated, so it would inflate the rate of "none".
 */
export function survivalSection({ nodes }: Family): HTMLElement {
  const copies = nodes.flat().filter(({ origin, id, mutation }) => origin && (mutation || origin.id !== id));
  const rows = KINDS.flatMap((kind) => {
    const all = copies.filter((node) => node.kind === kind);
    const selectable = all.filter(({ generation }) => generation < nodes.length);
    const share =
      selectable.length > 0
        ? `${Math.round((100 * selectable.filter((node) => node.survivesUntil > node.generation).length) / selectable.length)}%`
        : '–';
    const inLine = all.filter((node) => node.inEliteLine).length;
    return all.length > 0
      ? [[legendEntry(`dot ${kind}`, KIND_NAMES[kind]), short(all.length), share, short(inLine)]]
      : [];
  });
  const lead = 'A copy survives if it has a descendant in the next generation.';
  return section(
    'outcomes',
    'How mutations fared',
    lead,
    table(['Kind', 'Copies', 'Survived', 'In the elite’s line'], rows, [0]),
  );
}

export function populationSection({ nodes, varying, evolved, isRated }: Family): HTMLElement {
  const tuned = varying.filter((attribute) => attribute.startsWith(HP));
  const members = nodes[nodes.length - 1].toSorted(byFitness);
  const hasLayers = members.some(shapeOf);
  const heads = [
    'Member',
    isRated ? 'Rating' : 'Fitness',
    ...tuned.map((attribute) => attribute.slice(HP.length)),
    ...(hasLayers ? ['Layers', 'Parameters'] : ['Parameters']),
    ...(evolved ? ['Mutation'] : []),
  ];
  const rows = members.map((node) => [
    `#${node.id}`,
    scoreOf(node),
    ...tuned.map((attribute) => short(node.attributes[attribute])),
    ...(hasLayers ? [shapeOf(node)] : []),
    short(node.attributes[SIZE]),
    ...(evolved ? [mutationOf(node)] : []),
  ]);
  return section(
    'population',
    `The members of generation ${nodes.length}`,
    undefined,
    table(heads, rows, evolved ? [0, heads.length - 1] : [0]),
  );
}
