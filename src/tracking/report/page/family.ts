// The page's data, unfolded into who descends from whom.
import { HIDDEN, HP, type PageData, SIZE, type Trait } from '../data.js';
import { short } from './format.js';

export const KINDS = ['hyperparameter', 'architecture', 'weights', 'activation', 'custom', 'none'] as const;
type Kind = (typeof KINDS)[number];

export const KIND_NAMES: Record<Kind, string> = {
  hyperparameter: 'Hyperparameter',
  architecture: 'Architecture',
  weights: 'Weight noise',
  activation: 'Activation',
  custom: 'Other',
  none: 'No mutation',
};

/** One member in one generation. */
export interface Life {
  generation: number;
  slot: number;
  id: number;
  /** In the generation before: itself, or the member that it was copied from. */
  origin: Life | undefined;
  /** The slot of its ancestor in the first generation. */
  founder: number;
  /** Null if it diverged. */
  fitness: number | null;
  mutation: string | undefined;
  kind: Kind;
  traits: Readonly<Record<string, Trait>>;
  /** The traits that differ from its origin's. */
  changed: readonly string[];
  /** The last generation in which it has a descendant, or else its own. */
  reach: number;
  /** It is the elite, or one of its ancestors. */
  inLine: boolean;
}

export interface Family {
  /** By generation, then by slot. */
  lives: Life[][];
  /** From the elite's first ancestor to the elite. */
  line: Life[];
  /** Whether any member was ever copied or mutated. */
  evolved: boolean;
  /** The traits that are not the same for all. */
  varying: string[];
}

function kindOf(mutation: string | undefined, changed: readonly string[], traits: Life['traits']): Kind {
  if (mutation === undefined) return 'none';
  if (mutation === 'parameters') return 'weights';
  if (mutation.startsWith('activation ')) return 'activation';
  if (changed.some((trait) => !trait.startsWith(HP))) return 'architecture';
  return changed.length > 0 || HP + mutation in traits ? 'hyperparameter' : 'custom';
}

export function familyOf({ generations, line: steps }: PageData): Family {
  const lives: Life[][] = [];
  const varying = new Set<string>();
  let evolved = false;
  for (const [index, { ids, from, fitness, mutations, changes }] of generations.entries()) {
    const row = ids.map((id, slot): Life => {
      const origin: Life | undefined = lives[index - 1]?.[from[slot]];
      const traits = changes[slot] ? { ...origin?.traits, ...changes[slot] } : (origin?.traits ?? {});
      const changed = origin && changes[slot] ? Object.keys(changes[slot]) : [];
      // A founder may carry the name of a mutation from an earlier run.
      const mutation = index > 0 ? mutations[slot] : undefined;
      for (const trait of changed) varying.add(trait);
      evolved ||= index > 0 && (mutation !== undefined || id !== origin?.id);
      return {
        generation: index + 1,
        slot,
        id,
        origin,
        founder: origin?.founder ?? slot,
        fitness: fitness[slot],
        mutation,
        kind: kindOf(mutation, changed, traits),
        traits,
        changed,
        reach: index + 1,
        inLine: false,
      };
    });
    lives.push(row);
  }
  for (const row of lives.toReversed())
    for (const { origin, reach } of row) if (origin) origin.reach = Math.max(origin.reach, reach);
  const line = steps.map(({ generation, slot }) => Object.assign(lives[generation - 1][slot], { inLine: true }));
  const founders = lives[0] ?? [];
  const differs = (trait: string): boolean =>
    founders.some(({ traits }) => traits[trait] !== founders[0].traits[trait]);
  const traits = new Set(founders.flatMap((founder) => Object.keys(founder.traits)));
  return { lives, line, evolved, varying: [...traits].filter((trait) => varying.has(trait) || differs(trait)) };
}

/** The widths of its hidden layers. Networks that have the same are not told apart. */
export function shapeOf({ traits }: Life): string {
  const shapes = Object.entries(traits).filter(([trait, widths]) => trait.startsWith(HIDDEN) && widths !== '');
  return [...new Set(shapes.map(([, widths]) => widths))].join(' and ');
}

/** A mutation in a word or two. */
export function tagOf({ mutation = '', kind, origin, traits }: Life): string {
  if (kind === 'weights') return 'noise';
  if (kind === 'activation') return mutation.slice('activation '.length);
  const change = Number(traits[HP + mutation]) - Number(origin?.traits[HP + mutation]);
  return change ? `${mutation} ${change > 0 ? '↑' : '↓'}` : mutation;
}

/** A mutation with the values before and after. */
export function describeMutation(life: Life): string {
  const { mutation, kind, origin, traits, changed } = life;
  if (mutation === undefined || !origin) return mutation ?? 'none';
  if (kind === 'weights') return 'noise on the weights';
  const move = (trait: string): string => `${short(origin.traits[trait])} → ${short(traits[trait])}`;
  const parts = changed
    .filter((trait) => trait.startsWith(HP))
    .map((trait) => `${trait.slice(HP.length)} ${move(trait)}`);
  if (shapeOf(life) !== shapeOf(origin)) parts.push(`${shapeOf(origin)} → ${shapeOf(life)}`);
  else if (changed.includes(SIZE)) parts.push(`${move(SIZE)} parameters`);
  if (parts.length === 0) return kind === 'hyperparameter' ? `${mutation}, already at its limit` : mutation;
  return changed.includes(HP + mutation) ? parts.join(', ') : `${mutation}: ${parts.join(', ')}`;
}
