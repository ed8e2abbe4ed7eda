// What the loop is handed: where members' data comes from, how they are scored, and where the run's output goes.
import type { BaseState } from '../../agent/member/member.js';
import type { VectorEnv } from '../../env/vector-env.js';
import type { LeagueRecord } from '../../evolution/strategy.js';
import type { Excerpt } from '../../llm/gyms/excerpts.js';
import type { Dispatcher } from '../jobs/dispatcher.js';
import type { Diverged, Job, Trained } from '../jobs/job.js';
import type { RunInfo, RunSummary } from './logger.js';
import type { Elite, RunState, Witness } from './run-state.js';

/** Says what members train on: rollouts, replay, a dataset, games or prompts. */
export interface DataSource<State extends BaseState = BaseState> {
  /** Trains each member for `budget` steps from step `step` on, in one or more rounds. */
  train(
    jobs: Dispatcher,
    run: RunState<State>,
    members: State[],
    step: number,
    budget: number,
  ): Promise<(({ outcome: 'done' } & Trained) | Diverged)[]>;
}

/** A member that is to be scored, with what its training handed on. */
export type Entrant<State extends BaseState = BaseState> = Pick<Job<State>, 'slot' | 'state' | 'carried'>;

export interface Score<State extends BaseState = BaseState> {
  outcome: 'done';
  /** The entrant after scoring, which may have drawn from its random stream. */
  state: State;
  fitness: number;
  metrics: Record<string, number>;
}

/** Scores a population: by episodes, by matches or by held-out rows. `step` is where the generation ends. */
export interface Scorer<State extends BaseState = BaseState> {
  score(
    jobs: Dispatcher,
    run: RunState,
    entrants: Entrant<State>[],
    step: number,
  ): Promise<(Score<State> | Diverged)[]>;
  /** Lets a scorer whose episodes don't depend on the other members start on one, while workers would wait for the rest. */
  prefetch?(jobs: Dispatcher, run: RunState, entrant: Entrant<State>, step: number): void;
  /** A fresh score for a member that seems to beat the elite. Not needed where scoring has no noise. */
  confirm?(jobs: Dispatcher, run: RunState, best: Entrant<State>, step: number, fitness: number): Promise<number>;
  /** Some of a member's scoring, by which a resumed run can tell whether the task is still the same. */
  witnessOf?(state: State): Witness | undefined;
  /** For a resumed run: the elite scored afresh, or undefined if it scores as it did before. */
  recheck?(jobs: Dispatcher, run: RunState, elite: Elite<State>): Promise<Elite<State> | undefined>;
  /** Whether `score` gets the elite, as its last entrant, in every generation and not only after the task has changed. */
  readonly rescoresElite?: boolean;
  /** Whether the best member replaces the elite, where their fitnesses do not decide that. */
  takesTitle?(run: RunState, best: Entrant<State>): boolean;
  /** In self-play: the league after the generation that was just scored, and what its record says of the matches. */
  conclude?(
    run: RunState,
    elite: State,
    population: readonly State[],
  ): { league: RunState['league']; record: LeagueRecord };
}

/** Asks the user's function about the generation that `event` describes, and returns the run with its answer. */
export type Curriculum = (run: RunState, event: unknown) => Promise<RunState>;

/** What a report can show of a member: an episode of an environment, or its answers to a few rows. `none` says why not. */
export type RecordingSource =
  | { env: VectorEnv; followsCurriculum: boolean }
  | { sampleAnswers(state: BaseState): Promise<Excerpt[]> }
  | { none: string };

/** Everything that a run writes or prints. */
export interface RunOutputs {
  /** `signal` fires when the run is interrupted. */
  start(run: RunState, info: RunInfo, source: RecordingSource, signal: AbortSignal): Promise<void>;
  /** Called several times a second, with the steps so far, summed over the members. */
  progress(steps: number): void;
  generation(run: RunState): Promise<void>;
  /** Called when the last generation is done, while jobs can still run. */
  finish(run: RunState): Promise<void>;
  /** Called however the run ended, to save its last finished generation. */
  end(run: RunState, summary: RunSummary): Promise<void>;
  /** Lets other runs write to the same places. Called once, whether or not the run started. */
  close(): void;
}
