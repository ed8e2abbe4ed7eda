// The data that a report's page is drawn from. It is stored as JSON, so a number that is not finite is null.

import type { LeagueRecord } from '../../evolution/strategy.js';
import type { Excerpt } from '../../llm/gyms/excerpts.js';
import type { StopReason } from '../../training/loop/stopping.js';

export type Scalar = number | boolean | string;

/** The minimum, median and maximum over a generation's members. */
export type MinMedianMax = [low: number, median: number, high: number];

/** One generation. Each list has an entry for each slot. */
export interface GenerationData {
  memberSteps: number;
  steps: number;
  seconds: number;
  eliteFitness: number | null;
  ids: number[];
  /** Each member's slot in the previous generation, or that of the member it was copied from. -1 if there is none. */
  from: number[];
  fitness: (number | null)[];
  /** The mutation's name by slot, for the members that were mutated. */
  mutations: Record<number, string>;
  /** By slot, the attributes in which a member differs from the member that `from` points to. */
  changes: Record<number, Record<string, Scalar>>;
  metrics: Record<string, MinMedianMax>;
  envChanges?: EnvChange[];
}

/** An option of the environment that a generation changed. A side is missing if the option was unset or unknown. */
export interface EnvChange {
  name: string;
  from?: Scalar;
  to?: Scalar;
}

/** A member's attributes are named `HP` plus a hyperparameter, `HIDDEN` plus a network, or `SIZE`. */
export const [HP, HIDDEN, SIZE] = ['hp.', 'hidden.', 'parameters'];

export interface Replay {
  /** `content` is text, or a PNG file in base 64. `earned` is the return so far: in a game, player 0's. */
  frames: { kind: 'text' | 'png'; content: string; step: number; earned: number }[];
  /** False if the recording stopped before the episode ended. */
  whole: boolean;
}

/** What is recorded of a member: an episode's frames, or a language model's sample answers. */
export type RecordedPlay = { replay: Replay } | { samples: Excerpt[] };

/** A recording of the member `id`, which became the elite in `generation`. */
export type EliteRecording = RecordedPlay & { generation: number; id: number };

/** `running` is what a run last wrote about itself. `unfinished` is a run that is known only from its checkpoint. */
export type Status = 'running' | 'unfinished' | StopReason | 'error';

export interface RunProgress {
  status: Status;
  /** When `status` was current, in milliseconds since 1970. */
  at: number;
  /** The steps of all members together, including those of the generation in progress. */
  steps: number;
}

export interface PageData extends RunProgress {
  version: string;
  /** The run's settings by dotted name, such as `search.lr.min`. */
  settings: Record<string, Scalar>;
  /** The elite's ancestor in each generation, and last the elite itself. */
  line: { generation: number; slot: number; metrics: Record<string, number | null> }[];
  /** The recordings of the first elite and the latest. A run folder's report data stores them under this name. */
  takes: EliteRecording[];
  /** Explains why there are no recordings, or why they are out of date. */
  remark?: string;
  /** In self-play, the ratings and matches of the last generation. */
  league?: LeagueRecord;
  generations: GenerationData[];
}

/** The range and median of a group's runs at each multiple of a comparison's `stride`. */
export type Band = (MinMedianMax | null)[];

/** The names of a comparison's first two charts. The others are named after metrics. */
export const [ELITE, MEDIAN] = ['elite-fitness', 'median-fitness'];

export interface ComparisonData {
  version: string;
  /** The steps between two points of a chart. */
  stride: number;
  /** The settings in which the groups differ. */
  differing: string[];
  /** Each group's runs differ only by seed. `values` has an entry for each of `differing`. */
  groups: {
    algo: string;
    envName: string;
    values: (Scalar | null)[];
    runs: {
      name: string;
      seed: string;
      status: Status;
      generation: number;
      steps: number;
      seconds: number;
      eliteFitness: number | null;
    }[];
  }[];
  /** Each chart has a band for each group. */
  charts: { name: string; bands: Band[] }[];
}

/** The minimum, median and maximum of the finite values, or undefined if there is none. */
export function minMedianMax(values: readonly unknown[]): MinMedianMax | undefined {
  const sorted = Float64Array.from(values.filter(Number.isFinite) as number[]).sort();
  const last = sorted.length - 1;
  if (last < 0) return undefined;
  return [sorted[0], sorted[Math.floor(last / 2)] / 2 + sorted[Math.ceil(last / 2)] / 2, sorted[last]];
}
