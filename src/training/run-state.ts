import type { Agent } from '../agent/agent.js';
import type { Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import type { BaseState, Member } from '../agent/member/member.js';
import type { Store } from '../buffers/store.js';
import { messageOf } from '../core/text.js';
import type { GenerationRecord } from '../evolution/strategy.js';

/** A run as it stands after a finished generation, before selection. A checkpoint holds exactly this. */
export interface RunState<State extends BaseState = BaseState> {
  seed: number;
  population: State[];
  /** The best member of the whole run, and its fitness on the episodes that confirmed it. */
  elite: { state: State; fitness: number } | undefined;
  nextId: number;
  history: GenerationRecord[];
  /** The population's replay buffer or dataset. It is one object for the whole run, changed between generations. */
  replay: Store | undefined;
  /** Identifies the rows that a language model learns from and is scored on. */
  rows?: string;
}

export type StopReason = 'target' | 'maxSteps' | 'aborted';

export interface TrainingResult<Hp = Hyperparameters, A = Agent<Hp>> {
  /** The best agent of the whole run. */
  elite: A;
  /** The members as they were last scored. */
  population: A[];
  /** By generation, then by member. */
  fitnesses: number[][];
  /** The elite's fitness on the fresh episodes that confirmed it. `-Infinity` if no generation finished. */
  eliteFitness: number;
  /** Training steps, summed over the members. */
  steps: number;
  stopReason: StopReason;
}

export function memberStepsOf(run: RunState): number {
  return run.history.at(-1)?.memberSteps ?? 0;
}

/** `kin` is any member of the run. The agents are copies, so the user may do anything with them. */
export function resultOf<A extends Member>(
  kin: A,
  run: RunState,
  stopReason: StopReason,
): TrainingResult<Hyperparameters, A> {
  return {
    elite: kin.copy(run.elite?.state ?? run.population[0]),
    population: run.population.map((state) => kin.copy(state)),
    fitnesses: run.history.map(({ members }) => members.map((member) => member.fitness)),
    eliteFitness: run.elite?.fitness ?? -Infinity,
    steps: run.history.at(-1)?.steps ?? 0,
    stopReason,
  };
}

/** Where in a run something failed. */
interface FailureSite {
  /** The member's index in the population, if the failure was one member's. */
  member?: number;
  /** That member's steps in this run, or else those of the last finished generation. */
  step: number;
}

/** A run that had started could not go on. `cause` is the original error, and `result` the run so far. */
export class TrainingError<A extends Member<unknown> = Agent> extends Error {
  override readonly name = 'TrainingError';
  readonly member: number | undefined;
  readonly step: number;
  /** Up to the last finished generation. Not enumerable, to keep it out of printed errors. */
  declare readonly result: TrainingResult<Hyperparameters, A>;

  /** @internal */
  constructor(what: string, cause: unknown, site: FailureSite) {
    super(`${what}: ${messageOf(cause)}`, { cause });
    this.member = site.member;
    this.step = site.step;
    // The frames that matter are those of the code that failed, which may have run on another thread.
    const frames = cause instanceof Error ? cause.stack?.match(/\n\s+at .*/g) : undefined;
    if (frames) this.stack = `${this.name}: ${this.message}${frames.join('')}`;
  }
}
