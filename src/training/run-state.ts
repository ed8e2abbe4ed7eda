import { Agent, type AlgorithmSource } from '../agent/agent.js';
import type { Hyperparameters } from '../agent/hyperparameters.js';
import type { MemberState } from '../agent/member.js';
import type { Store } from '../buffers/store.js';
import { messageOf } from '../core/text.js';
import type { GenerationRecord } from '../evolution/strategy.js';

/** A run as it stands after a finished generation, before selection. A checkpoint holds exactly this. */
export interface RunState {
  seed: number;
  population: MemberState[];
  /** The best member of the whole run, and its fitness on the episodes that confirmed it. */
  elite: { state: MemberState; fitness: number } | undefined;
  nextId: number;
  history: GenerationRecord[];
  /** The population's replay buffer or dataset. It is one object for the whole run, changed between generations. */
  replay: Store | undefined;
}

export type StopReason = 'target' | 'maxSteps' | 'aborted';

export interface TrainingResult<Hp = Hyperparameters> {
  /** The best agent of the whole run. */
  elite: Agent<Hp>;
  /** The members as they were last scored. */
  population: Agent<Hp>[];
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

/** An agent that the user may do anything with, without touching the run. */
export function agentOf(source: AlgorithmSource, state: MemberState): Agent {
  return new Agent(source, structuredClone(state));
}

export function resultOf(source: AlgorithmSource, run: RunState, stopReason: StopReason): TrainingResult {
  return {
    elite: agentOf(source, run.elite?.state ?? run.population[0]),
    population: run.population.map((state) => agentOf(source, state)),
    fitnesses: run.history.map(({ members }) => members.map((member) => member.fitness)),
    eliteFitness: run.elite?.fitness ?? -Infinity,
    steps: run.history.at(-1)?.steps ?? 0,
    stopReason,
  };
}

/** Where in a run something failed. */
export interface FailureSite {
  /** The member's index in the population, if the failure was one member's. */
  member?: number;
  /** That member's steps in this run, or else those of the last finished generation. */
  step: number;
}

/** A run that had started could not go on. `cause` is the original error, and `result` the run so far. */
export class TrainingError extends Error {
  override readonly name = 'TrainingError';
  readonly member: number | undefined;
  readonly step: number;
  /** Up to the last finished generation. Not enumerable, to keep it out of printed errors. */
  declare readonly result: TrainingResult;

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
