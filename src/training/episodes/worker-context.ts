// How a worker trains and evaluates members that act in an environment.

import { Actor } from '../../agent/acting/actor.js';
import { Agent, type AgentCode } from '../../agent/agent.js';
import type { Algorithm } from '../../agent/algorithm/definition.js';
import type { Hyperparameters } from '../../agent/algorithm/hyperparameters.js';
import { loadAlgorithm } from '../../agent/algorithm/source.js';
import { type Episode, playEpisodes } from '../../agent/collecting/episodes.js';
import { withMemberEpisodes } from '../../agent/collecting/open-episodes.js';
import { type CollectRollouts, collect } from '../../agent/collecting/rollouts.js';
import { type ReplayTask, trainOnDataset, trainOnReplay } from '../../agent/learning/replay-training.js';
import { learnOnPolicy } from '../../agent/learning/rollout-update.js';
import { Means } from '../../agent/learning/updates.js';
import { loadNetwork } from '../../agent/member/network-source.js';
import { assertFiniteWeights, type MemberState } from '../../agent/member/state.js';
import { loadFunction, type ResolvedRef } from '../../core/modules.js';
import { allInOrder } from '../../core/promise.js';
import type { RandomState } from '../../core/random.js';
import { envFromRecipe } from '../../env/build-env.js';
import type { EnvRecipe, VectorEnv } from '../../env/vector-env.js';
import { withoutMoments } from '../../nn/adam.js';
import type { Control } from '../jobs/control.js';
import type { Job, Trained, WorkerContext } from '../jobs/job.js';

export type Collector = CollectRollouts<Hyperparameters>;

/** A run's code, named by module. Without `evalEnv`, members are scored on a second copy of `env`. */
export interface EpisodeCode {
  algorithm: ResolvedRef;
  network: ResolvedRef | undefined;
  env: EnvRecipe;
  evalEnv: EnvRecipe | undefined;
  collector: ResolvedRef | undefined;
}

export interface EpisodeJob extends Job<MemberState> {
  replay?: ReplayTask;
  /** `withInfo` says whether the user's fitness function will want each episode's `info`. */
  evaluation?: { seeds: number[]; maxSteps: number | undefined; withInfo: boolean };
}

export interface Played {
  episodes: Episode[];
  random: RandomState;
}

/** What the context builds a copy of, with other options if it is given any. A live environment has no copy. */
type EnvSource = VectorEnv | Pick<VectorEnv, 'duplicate'>;

interface LoadedCode {
  source: AgentCode;
  collector: Collector | undefined;
  env: EnvSource;
  evalEnv: EnvSource;
}

/** A member's state without what only training needs, for a job in which it just acts. */
export function frozenPolicy(state: MemberState): MemberState {
  const networks = Object.entries(state.networks).map(([name, network]) => [name, withoutMoments(network)]);
  return { ...state, networks: Object.fromEntries(networks), episodes: undefined, memory: undefined };
}

export class EpisodeContext implements WorkerContext<EpisodeJob> {
  private constructor(
    private readonly code: LoadedCode & { env: VectorEnv; evalEnv: VectorEnv },
    private readonly control: Control,
    readonly close: () => Promise<void>,
  ) {}

  /** A live environment is used as it is, and stays open. Any other is copied, and the copy closes with the context. */
  static async open(code: LoadedCode, control: Control, envOptions: unknown): Promise<EpisodeContext> {
    const copies: VectorEnv[] = [];
    const close = async (): Promise<void> => void (await allInOrder(copies.map((env) => env.close())));
    const open = async (env: EnvSource): Promise<VectorEnv> => {
      const options = env === code.env ? envOptions : undefined;
      if (!env.duplicate && options !== undefined) throw new TypeError("a live environment's options can't change");
      if (!env.duplicate) return env as VectorEnv;
      copies.push(await env.duplicate(undefined, options));
      return copies[copies.length - 1];
    };
    try {
      const evalEnv = await open(code.evalEnv);
      const env = code.source.algorithm.kind === 'offline' ? evalEnv : await open(code.env);
      return new EpisodeContext({ ...code, env, evalEnv }, control, close);
    } catch (error) {
      await close().catch(() => undefined);
      throw error;
    }
  }

  static async fromRecipe(code: EpisodeCode, control: Control, envOptions: unknown): Promise<EpisodeContext> {
    const sourceOf = (recipe: EnvRecipe): EnvSource => ({
      duplicate: (_, options = recipe.source.options) =>
        envFromRecipe({ ...recipe, source: { ...recipe.source, options } }),
    });
    const source = {
      algorithm: (await loadAlgorithm(code.algorithm)) as Algorithm,
      ref: code.algorithm,
      network: code.network && (await loadNetwork('network', code.network)),
    };
    const collector = code.collector && (await loadFunction<Collector>(code.collector));
    const env = sourceOf(code.env);
    const evalEnv = code.evalEnv ? sourceOf(code.evalEnv) : env;
    return EpisodeContext.open({ source, collector, env, evalEnv }, control, envOptions);
  }

  async train(job: EpisodeJob, advance: (steps: number) => Promise<void> | undefined): Promise<Trained> {
    const { budget, replay } = job;
    const { env } = this.code;
    const agent = this.agentFor(job, env);
    const means = new Means();
    const experience = await agent.learner.onDevice(job.device, () =>
      replay && agent.algorithm.kind === 'offline'
        ? trainOnDataset(agent, budget, replay, means, advance)
        : withMemberEpisodes(env, agent, means, advance, () =>
            replay ? trainOnReplay(agent, env, budget, replay, means) : this.trainOnRollouts(agent, budget, means),
          ),
    );
    return { state: agent.state, metrics: means.values, experience };
  }

  async evaluate(job: EpisodeJob): Promise<Played> {
    const { seeds, maxSteps, withInfo } = job.evaluation as NonNullable<EpisodeJob['evaluation']>;
    const { evalEnv } = this.code;
    const agent = this.agentFor(job, evalEnv);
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

  /** The job's member. The job's opponents take their places in `env`. */
  private agentFor({ state, opponents = [] }: EpisodeJob, env: VectorEnv): Agent {
    const { source } = this.code;
    assertFiniteWeights(state);
    env.setOpponents?.(opponents.map((policy) => new Actor(new Agent(source, policy).learner, env.numEnvs, false)));
    return new Agent(source, state);
  }

  private async trainOnRollouts(agent: Agent, budget: number, means: Means): Promise<undefined> {
    const { env, collector = collect } = this.code;
    const end = agent.steps + budget;
    while (agent.steps < end) {
      const steps = Math.min(agent.learner.numericHp('learnStep'), end - agent.steps);
      const rollout = await collector(agent, env, steps);
      // Members would otherwise get unequal budgets, and the run would misreport its steps.
      if (rollout?.rewards?.length >= steps + env.numEnvs)
        throw new RangeError(`collectRolloutsFn was asked for ${steps} steps, but returned ${rollout.rewards.length}`);
      means.addAll(await learnOnPolicy(agent.learner, rollout));
    }
  }
}
