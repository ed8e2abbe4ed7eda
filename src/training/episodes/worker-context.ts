// How a worker trains and evaluates members that act in an environment.

import { Agent } from '../../agent/agent.js';
import type { Hyperparameters } from '../../agent/algorithm/hyperparameters.js';
import { type Episode, playEpisodes } from '../../agent/collecting/episodes.js';
import { withMemberEpisodes } from '../../agent/collecting/open-episodes.js';
import { type CollectRollouts, collect } from '../../agent/collecting/rollouts.js';
import { type ReplayTask, trainOnDataset, trainOnReplay } from '../../agent/learning/replay-training.js';
import { type Exchange, trainInGroup, trainOnRollouts } from '../../agent/learning/rollout-training.js';
import { Means } from '../../agent/learning/updates.js';
import { assertFiniteWeights, type MemberState } from '../../agent/member/state.js';
import type { Experience } from '../../buffers/sampler.js';
import { loadFunction, type ResolvedRef } from '../../core/modules.js';
import { allInOrder } from '../../core/promise.js';
import type { RandomState } from '../../core/random.js';
import { copiesOf } from '../../env/build-env.js';
import type { EnvRecipe, VectorEnv } from '../../env/vector-env.js';
import type { BotFunction } from '../../games/movers.js';
import { type Table, tablesOf } from '../../games/table.js';
import { withoutMoments } from '../../nn/adam.js';
import { followingSchedules } from '../hp-schedules.js';
import type { Control } from '../jobs/control.js';
import type { Advance, Job, Trained, WorkerContext } from '../jobs/job.js';
import { type GameCode, type GameTask, playMatches, trainOnGames } from '../self-play/jobs.js';
import { type AgentRef, type BotRef, loadAgentCode } from './agent-code.js';
import { type GroupTask, trainGroup } from './group-job.js';

export type Collector = CollectRollouts<Hyperparameters>;

/** A run's code, named by module. Without `evalEnv`, members are scored on `env`. */
export interface EpisodeCode extends AgentRef {
  /** Undefined in an offline run that has no environment. */
  env: EnvRecipe | undefined;
  evalEnv: EnvRecipe | undefined;
  collector: ResolvedRef | undefined;
  bots?: BotRef[];
}

export interface EpisodeJob extends Job<MemberState> {
  replay?: ReplayTask;
  /** In self-play. */
  game?: GameTask;
  /** On-policy members that share. The job's own `state` is the first of them. */
  group?: GroupTask;
  /** The copies of the environment that a member steps. Default: as many as the user's has. */
  numEnvs?: number;
  /** Whether the run has a budget, so that the learning rate is steered and training episodes are handed to the scorer. */
  adaptive?: boolean;
  /** `withInfo` says whether the user's fitness function will want each episode's `info`. */
  evaluation?: { seeds: number[]; maxSteps: number | undefined; withInfo: boolean };
}

export interface Played {
  episodes: Episode[];
  random: RandomState;
}

/** What the context builds a copy of, with other options if it is given any. A live environment has no copy. */
type EnvSource = VectorEnv | Pick<VectorEnv, 'duplicate' | 'numEnvs'>;

/** Stands for the environment of an offline run that has none. No job of such a run steps it. */
export const NO_ENV: EnvSource = { duplicate: undefined, numEnvs: 0 };

interface LoadedCode extends GameCode {
  collector?: Collector;
  env: EnvSource;
  evalEnv: EnvSource;
}

/** A member's state without what only training needs, for a job in which it just acts. */
export function frozenPolicy(state: MemberState): MemberState {
  const networks = Object.entries(state.networks).map(([name, network]) => [name, withoutMoments(network)]);
  return { ...state, networks: Object.fromEntries(networks), episodes: undefined, memory: undefined };
}

export class EpisodeContext implements WorkerContext<EpisodeJob> {
  /** The copies that have been built, by their source, their rows and the member of a group that steps them. */
  private readonly copies = new Map<string, Promise<VectorEnv>>();

  private constructor(
    private readonly code: LoadedCode,
    private readonly control: Control,
    private readonly envOptions: unknown,
  ) {}

  static async open(code: LoadedCode, control: Control, envOptions: unknown): Promise<EpisodeContext> {
    const context = new EpisodeContext(code, control, envOptions);
    // An environment that can't be built is then reported as a failure to set up.
    await context.copyOf(code.evalEnv);
    return context;
  }

  static async fromRecipe(code: EpisodeCode, control: Control, envOptions: unknown): Promise<EpisodeContext> {
    const sourceOf = (recipe: EnvRecipe): EnvSource => ({ numEnvs: recipe.numEnvs, duplicate: copiesOf(recipe) });
    const source = await loadAgentCode(code);
    const bots = await Promise.all(
      (code.bots ?? []).map((bot) =>
        'function' in bot ? loadFunction<BotFunction>(bot.function) : loadAgentCode(bot),
      ),
    );
    const collector = code.collector && (await loadFunction<Collector>(code.collector));
    const env = code.env ? sourceOf(code.env) : NO_ENV;
    const evalEnv = code.evalEnv ? sourceOf(code.evalEnv) : env;
    return EpisodeContext.open({ source, bots, collector, env, evalEnv }, control, envOptions);
  }

  async train(job: EpisodeJob, advance: Advance, port?: MessagePort): Promise<object> {
    const { group, game } = job;
    if (game) return trainOnGames({ ...job, game }, this.code, await this.tables(), advance);
    if (!group) return this.trainMember(job, advance);
    return {
      members: await trainGroup(group, port, (index, exchange) => this.trainMember(job, advance, index, exchange)),
    };
  }

  async evaluate(job: EpisodeJob): Promise<object> {
    const { game } = job;
    if (game) return playMatches({ ...job, game }, this.code, await this.tables(), () => this.control.yieldOrStop());
    const { seeds, maxSteps, withInfo } = job.evaluation as NonNullable<EpisodeJob['evaluation']>;
    const evalEnv = await this.copyOf(this.code.evalEnv);
    const agent = this.agentFor(job.state);
    evalEnv.onStep = () => this.control.yieldOrStop();
    try {
      const played = await playEpisodes(agent, evalEnv, seeds, { maxSteps });
      return {
        episodes: withInfo ? played : played.map(({ info: _, ...episode }) => episode),
        random: agent.state.random,
      };
    } finally {
      evalEnv.onStep = undefined;
    }
  }

  async close(): Promise<void> {
    const built = (await Promise.allSettled(this.copies.values())).flatMap((copy) =>
      'value' in copy ? copy.value : [],
    );
    await allInOrder(built.map((env) => env.close()));
  }

  /**
   * A live environment is used as it is, and stays open. Every job starts with a reset, so training and scoring use one
   * copy of any other. Only the members of a group step at the same time, and each `index` has its own.
   */
  private async copyOf(env: EnvSource, numEnvs = env.numEnvs, index = 0): Promise<VectorEnv> {
    if (!env.duplicate) return env as VectorEnv;
    const isTraining = env === this.code.env;
    const key = String([isTraining, numEnvs, index]);
    if (!this.copies.has(key)) this.copies.set(key, env.duplicate(numEnvs, isTraining ? this.envOptions : undefined));
    return this.copies.get(key) as Promise<VectorEnv>;
  }

  /** Trains the job's member, or the one at `index` in its group. */
  private async trainMember(job: EpisodeJob, report: Advance, index = 0, exchange?: Exchange): Promise<Trained> {
    const { budget, replay, group, adaptive = false } = job;
    const { source, collector = collect } = this.code;
    const isOffline = source.algorithm.kind === 'offline';
    const env = await (isOffline ? this.copyOf(this.code.evalEnv) : this.copyOf(this.code.env, job.numEnvs, index));
    const { state, slot, place } = group?.members[index] ?? { ...job, place: 0 };
    const agent = this.agentFor(state);
    const set = agent.learner.setNumericHp.bind(agent.learner);
    const advance = followingSchedules(job, state, source.algorithm, set, report);
    const means = new Means();
    const marked: Collector = async (...args) => {
      this.control.setStepping(slot, true);
      try {
        return await collector(...args);
      } finally {
        this.control.setStepping(slot, false);
      }
    };
    const training = { agent, env, collector: group ? marked : collector, steersLearningRate: adaptive, means };
    const interact = (): Promise<Experience | undefined> => {
      if (replay) return trainOnReplay(agent, env, budget, replay, means);
      return group && exchange
        ? trainInGroup(training, { ...group, place }, exchange)
        : trainOnRollouts(training, budget);
    };
    const { result: experience, episodes } = await agent.learner.onDevice(job.device, async () =>
      replay && isOffline
        ? { result: await trainOnDataset(agent, budget, replay, means, advance), episodes: undefined }
        : withMemberEpisodes(env, agent, means, advance, interact),
    );
    if (adaptive && episodes?.meanLength) means.add('trainLength', episodes.meanLength);
    return { state: agent.state, metrics: means.values, experience, carried: adaptive ? episodes : undefined };
  }

  /** A member both trains and is scored at the same tables. */
  private async tables(): Promise<Table[]> {
    return tablesOf('trainSelfPlay', await this.copyOf(this.code.evalEnv));
  }

  private agentFor(state: MemberState): Agent {
    assertFiniteWeights(state);
    return new Agent(this.code.source, state);
  }
}
