// What users are given of a run: an event for each generation, and at the end a result or an error.
import type { Agent } from '../../agent/agent.js';
import type { Hyperparameters } from '../../agent/algorithm/hyperparameters.js';
import type { Member } from '../../agent/member/member.js';
import { messageOf } from '../../core/text.js';
import type { GenerationRecord } from '../../evolution/strategy.js';
import type { StopReason } from './stopping.js';

/** A finished generation, with copies of its agents. */
export interface GenerationEvent<Hp = Hyperparameters, A = Agent<Hp>> extends GenerationRecord {
  readonly fitnesses: number[];
  readonly population: A[];
  readonly elite: A;
}

export interface TrainingResult<Hp = Hyperparameters, A = Agent<Hp>> {
  /** The best agent of the whole run. */
  elite: A;
  /** The members as they were last scored. */
  population: A[];
  /** By generation, then by member. */
  fitnesses: number[][];
  /** The elite's fitness, as it was last measured. `-Infinity` if no generation finished. */
  eliteFitness: number;
  /** Training steps, summed over the members. */
  steps: number;
  /** All the run's steps: `steps`, and those of every scoring episode. */
  totalSteps: number;
  stopReason: StopReason;
}

export interface MultiAgentResult<Hp = Hyperparameters> extends TrainingResult<Hp> {
  /** With `sumScores: false`, each agent's own score: by generation, then by member. */
  agentFitnesses?: Record<string, number>[][];
}

export interface SelfPlayResult<Hp = Hyperparameters> extends TrainingResult<Hp> {
  /** The last generation's ratings, named as in a `LeagueRecord`, and the `elite`'s. */
  ratings: Record<string, number>;
}

/** A run that had started could not go on. `cause` is the original error, and `result` the run so far. */
export class TrainingError<A extends Member<unknown> = Agent> extends Error {
  override readonly name = 'TrainingError';
  /** The member's index in the population, if the failure was one member's. */
  readonly member: number | undefined;
  /** That member's steps in this run, or else the steps per member of the last finished generation. */
  readonly step: number;
  /** The run up to its last finished generation. Not enumerable, to keep it out of printed errors. */
  declare readonly result: TrainingResult<Hyperparameters, A>;

  /** @internal */
  constructor(what: string, cause: unknown, site: { member?: number; step: number }) {
    super(`${what}: ${messageOf(cause)}`, { cause });
    this.member = site.member;
    this.step = site.step;
    // The frames that matter are those of the code that failed, which may have run on another thread.
    const frames = cause instanceof Error ? cause.stack?.match(/\n\s+at .*/g) : undefined;
    if (frames) this.stack = `${this.name}: ${this.message}${frames.join('')}`;
  }
}
