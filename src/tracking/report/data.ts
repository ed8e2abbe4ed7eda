// What a report's page is given. It is JSON, so a number that is not finite is null.

export type Trait = number | boolean | string;

/** The least, the median and the greatest over a generation's members. */
export type Spread = [low: number, median: number, high: number];

/** A generation. Its lists have an entry for each slot. */
export interface Generation {
  memberSteps: number;
  steps: number;
  seconds: number;
  eliteFitness: number | null;
  ids: number[];
  /** The slot, in the generation before, of the member that it is or was copied from. -1 if there is none. */
  from: number[];
  fitness: (number | null)[];
  /** By slot, for those that had one. */
  mutations: Record<number, string>;
  /** By slot, the traits in which a member differs from the one that it comes from. */
  changes: Record<number, Record<string, Trait>>;
  metrics: Record<string, Spread>;
}

/** Traits are named by one of these prefixes and a hyperparameter or a network, or else are `SIZE`. */
export const [HP, HIDDEN, SIZE] = ['hp.', 'hidden.', 'parameters'];

export interface Replay {
  /** `content` is text, or a PNG file in base 64. `earned` is the return so far. */
  frames: { kind: 'text' | 'png'; content: string; step: number; earned: number }[];
  /** False if the recording stopped before the episode did. */
  whole: boolean;
}

export interface Utterance {
  role: string;
  content: string;
}

/** How a language model answered one held-out row. */
export interface Sample {
  prompt: Utterance[];
  /** The model's turns, and what it was told between them. */
  reply: Utterance[];
  expected?: string;
  reward?: number;
}

/** A member at work. */
export type RecordedPlay = { replay: Replay } | { samples: Sample[] };

/** The elite that took the title in a generation, at work. */
export type EliteRecording = RecordedPlay & { generation: number; id: number };

/** `running` is the last that was heard of a run. `unfinished` is one of which only the checkpoint tells. */
export type Status = 'running' | 'unfinished' | 'target' | 'maxSteps' | 'aborted' | 'error';

export interface RunProgress {
  status: Status;
  /** When that was so, in milliseconds since 1970. */
  at: number;
  /** Summed over the members, with those of the generation under way. */
  steps: number;
}

export interface PageData extends RunProgress {
  version: string;
  /** By dotted name, such as `search.lr.min`. */
  settings: Record<string, Trait>;
  /** The elite's ancestor in each generation, and last the elite itself. */
  line: { generation: number; slot: number; metrics: Record<string, number | null> }[];
  takes: EliteRecording[];
  /** Why there are no takes, or why they are old. */
  remark?: string;
  generations: Generation[];
}

/** Of the finite values. Undefined if there is none. */
export function spreadOf(values: readonly unknown[]): Spread | undefined {
  const sorted = Float64Array.from(values.filter(Number.isFinite) as number[]).sort();
  const last = sorted.length - 1;
  if (last < 0) return undefined;
  return [sorted[0], sorted[Math.floor(last / 2)] / 2 + sorted[Math.ceil(last / 2)] / 2, sorted[last]];
}
