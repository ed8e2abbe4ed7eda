// Builds the family tree from the page's data.
import { HIDDEN, HP, type PageData, type Scalar, SIZE } from '../data.js';
import { short } from './format.js';

export const KINDS = ['hyperparameter', 'architecture', 'weights', 'activation', 'custom', 'none'] as const;
type MutationKind = (typeof KINDS)[number];

export const KIND_NAMES: Record<MutationKind, string> = {
  hyperparameter: 'Hyperparameter',
  architecture: 'Architecture',
  weights: 'Weight noise',
  activation: 'Activation',
  custom: 'Other',
  none: 'No mutation',
};

/** The built-in mutations that may change any number of hyperparameters, including none. */
const JOINT_MUTATIONS = ['resample', 'restart', 'pb2'];

/** A node of the family tree: one member in one generation. */
export interface TreeNode {
  generation: number;
  slot: number;
  id: number;
  /** The previous generation's node for this member, or for the member that it was copied from. */
  origin: TreeNode | undefined;
  /** The slot of the member's ancestor in the first generation. */
  rootSlot: number;
  /** Null if the member diverged. */
  fitness: number | null;
  mutation: string | undefined;
  kind: MutationKind;
  attributes: Readonly<Record<string, Scalar>>;
  /** The names of the attributes that differ from those of `origin`, but for annealed ones. */
  changed: readonly string[];
  /** The last generation in which the node has a descendant, or else its own generation. */
  survivesUntil: number;
  /** Whether the node is the elite or one of its ancestors. */
  inEliteLine: boolean;
}

export interface Family {
  /** The nodes by generation, then by slot. */
  nodes: TreeNode[][];
  /** The elite's line: the nodes from its first ancestor to the elite itself. */
  line: TreeNode[];
  /** The elite's fitness from further episodes, if that differs from its fitness in its own generation. */
  confirmedFitness: number | undefined;
  /** Whether fitness is a self-play rating. Each generation refits it, and `confirmedFitness` is then the latest. */
  isRated: boolean;
  /** The attributes that a schedule or self-play sets as the steps go by, whose changes are not those of evolution. */
  annealed: ReadonlySet<string>;
  /** What the page calls a fitness. */
  measure: 'fitness' | 'rating';
  /** Whether any member was ever copied or mutated. */
  evolved: boolean;
  /** The names of the attributes that are not the same for all nodes. */
  varying: string[];
}

function kindOf(
  mutation: string | undefined,
  changed: readonly string[],
  attributes: TreeNode['attributes'],
): MutationKind {
  if (mutation === undefined) return 'none';
  if (mutation === 'parameters') return 'weights';
  if (JOINT_MUTATIONS.includes(mutation)) return 'hyperparameter';
  if (mutation.startsWith('activation ')) return 'activation';
  if (changed.some((attribute) => !attribute.startsWith(HP))) return 'architecture';
  return changed.length > 0 || HP + mutation in attributes ? 'hyperparameter' : 'custom';
}

export function familyOf({ generations, line: steps, settings }: PageData): Family {
  const nodes: TreeNode[][] = [];
  const varying = new Set<string>();
  const isRated = 'players' in settings;
  const scheduled = Object.keys(settings).filter((name) => name.startsWith('schedules.'));
  const annealed = new Set(scheduled.map((name) => HP + name.split('.')[1]));
  if (isRated && !('search.entCoef.min' in settings)) annealed.add(`${HP}entCoef`);
  let evolved = false;
  for (const [index, { ids, from, fitness, mutations, changes }] of generations.entries()) {
    const row = ids.map((id, slot): TreeNode => {
      const origin: TreeNode | undefined = nodes[index - 1]?.[from[slot]];
      const attributes = changes[slot] ? { ...origin?.attributes, ...changes[slot] } : (origin?.attributes ?? {});
      const differing = origin && changes[slot] ? Object.keys(changes[slot]) : [];
      const changed = differing.filter((attribute) => !annealed.has(attribute));
      // A member of the first generation may carry the name of a mutation from an earlier run.
      const mutation = index > 0 ? mutations[slot] : undefined;
      for (const attribute of differing) varying.add(attribute);
      evolved ||= index > 0 && (mutation !== undefined || id !== origin?.id);
      return {
        generation: index + 1,
        slot,
        id,
        origin,
        rootSlot: origin?.rootSlot ?? slot,
        fitness: fitness[slot],
        mutation,
        kind: kindOf(mutation, changed, attributes),
        attributes,
        changed,
        survivesUntil: index + 1,
        inEliteLine: false,
      };
    });
    nodes.push(row);
  }
  for (const row of nodes.toReversed())
    for (const { origin, survivesUntil } of row)
      if (origin) origin.survivesUntil = Math.max(origin.survivesUntil, survivesUntil);
  const line = steps.map(({ generation, slot }) => Object.assign(nodes[generation - 1][slot], { inEliteLine: true }));
  const roots = nodes[0] ?? [];
  const differs = (attribute: string): boolean =>
    roots.some(({ attributes }) => attributes[attribute] !== roots[0].attributes[attribute]);
  const names = new Set(roots.flatMap((node) => Object.keys(node.attributes)));
  const eliteFitness = generations.at(-1)?.eliteFitness ?? undefined;
  return {
    nodes,
    line,
    confirmedFitness: line.length > 0 && eliteFitness !== line.at(-1)?.fitness ? eliteFitness : undefined,
    isRated,
    annealed,
    measure: isRated ? 'rating' : 'fitness',
    evolved,
    varying: [...names].filter((attribute) => varying.has(attribute) || differs(attribute)),
  };
}

/** Sorts the fittest member first, and among equals the one in the elite's line. */
export function byFitness(a: TreeNode, b: TreeNode): number {
  return (b.fitness ?? -Infinity) - (a.fitness ?? -Infinity) || Number(b.inEliteLine) - Number(a.inEliteLine);
}

/** The other members of a node's generation that have the same fitness. */
export function tiedWith(node: TreeNode, { nodes }: Family): TreeNode[] {
  const { generation, fitness } = node;
  return fitness === null ? [] : nodes[generation - 1].filter((other) => other !== node && other.fitness === fitness);
}

/** The widths of a member's hidden layers, as text. Networks with equal widths are listed once. */
export function shapeOf({ attributes }: TreeNode): string {
  const shapes = Object.entries(attributes).filter(
    ([attribute, widths]) => attribute.startsWith(HIDDEN) && widths !== '',
  );
  return [...new Set(shapes.map(([, widths]) => widths))].join(' and ');
}

/**
 * Names a node's mutation in a word or two, cut to `maxLength`. A change of hyperparameters is named by the one that
 * moved by the largest factor, its direction, and the number of others: "lr ↑ +2".
 */
export function mutationLabel(
  { mutation = '', kind, origin, attributes, changed }: TreeNode,
  maxLength: number,
): string {
  const cut = (name: string, suffix = ''): string =>
    (name.length + suffix.length > maxLength ? `${name.slice(0, maxLength - suffix.length - 1)}…` : name) + suffix;
  if (kind === 'weights') return 'noise';
  if (kind === 'activation') return cut(mutation.slice('activation '.length));
  if (kind !== 'hyperparameter') return cut(mutation);
  const moves = changed
    .filter((attribute) => attribute.startsWith(HP))
    .map((attribute) => {
      const [before, after] = [Number(origin?.attributes[attribute]), Number(attributes[attribute])];
      const size = Math.abs(after - before) / (Math.abs(after) + Math.abs(before)) || 0;
      return { name: attribute.slice(HP.length), size, arrow: after > before ? ' ↑' : after < before ? ' ↓' : '' };
    });
  const [largest, ...others] = moves.toSorted((a, b) => b.size - a.size);
  if (!largest) return 'no change';
  return cut(largest.name, largest.arrow + (others.length > 0 ? ` +${others.length}` : ''));
}

/** Describes a node's mutation, with the values before and after. */
export function describeMutation(node: TreeNode): string {
  const { mutation, kind, origin, attributes, changed } = node;
  if (mutation === undefined || !origin) return mutation ?? 'none';
  if (kind === 'weights') return 'noise on the weights';
  const move = (attribute: string): string =>
    `${short(origin.attributes[attribute])} → ${short(attributes[attribute])}`;
  const parts = changed
    .filter((attribute) => attribute.startsWith(HP))
    .map((attribute) => `${attribute.slice(HP.length)} ${move(attribute)}`);
  if (shapeOf(node) !== shapeOf(origin)) parts.push(`${shapeOf(origin)} → ${shapeOf(node)}`);
  else if (changed.includes(SIZE)) parts.push(`${move(SIZE)} parameters`);
  if (parts.length === 0 && JOINT_MUTATIONS.includes(mutation)) return `${mutation}, which changed nothing`;
  if (parts.length === 0) return kind === 'hyperparameter' ? `${mutation}, already at its limit` : mutation;
  return changed.includes(HP + mutation) ? parts.join(', ') : `${mutation}: ${parts.join(', ')}`;
}
