import type { BaseState } from '../../agent/member/member.js';
import type { Store } from '../../buffers/store.js';
import type { GenerationRecord } from '../../evolution/strategy.js';
import type { League } from '../self-play/league.js';

/** Episodes that a member played, as their seeds and its random stream before them, with the scores that they gave. */
export interface Witness {
  seeds: number[];
  random: BaseState['random'];
  scores: number[];
}

export interface Elite<State extends BaseState = BaseState> {
  state: State;
  fitness: number;
  witness?: Witness;
  /** The curriculum has changed the task since `fitness` was measured. */
  isStale?: boolean;
}

/** A run as it stands after a finished generation, before selection. A checkpoint holds exactly this. */
export interface RunState<State extends BaseState = BaseState> {
  seed: number;
  population: State[];
  /** The best member of the whole run, and its fitness as it was last measured. */
  elite: Elite<State> | undefined;
  /** The lowest id that no member of the run has had. */
  nextId: number;
  history: GenerationRecord[];
  /** The population's replay buffer or dataset. It is one object for the whole run, changed between generations. */
  replay: Store | undefined;
  /** Identifies the rows that a language model learns from and is scored on. */
  rows?: string;
  league?: League<BaseState>;
  /** The date that a language model's chat template is given, from the run's start to its end. */
  date?: string;
  /** The environment's options for the coming generation, once the curriculum has changed them. */
  envOptions?: GenerationRecord['envOptions'];
  /** The last generation that the curriculum has answered for. */
  curriculumAt?: number;
}

export function memberStepsOf(run: RunState): number {
  return run.history.at(-1)?.memberSteps ?? 0;
}

/** All the run's steps so far: every member's, scoring included. */
export function totalStepsOf({ history }: Pick<RunState, 'history'>): number {
  return history.at(-1)?.totalSteps ?? 0;
}
