import { Agent, type AlgorithmSource } from '../agent/agent.js';
import type { Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import { learnOnPolicy } from '../agent/learning/rollout-update.js';
import { Means } from '../agent/learning/updates.js';
import { assertFiniteWeights, type MemberState } from '../agent/member/state.js';
import type { Experience } from '../buffers/sampler.js';
import { SEED_LIMIT } from '../core/random.js';
import { messageOf } from '../core/text.js';
import { warnOnce } from '../core/warn.js';
import type { Device } from '../engine/index.js';
import type { VectorEnv } from '../env/vector-env.js';
import type { JobRunner } from '../executors/executor.js';
import { type CollectRollouts, collect } from './collect.js';
import type { Control } from './control.js';
import { type Failed, type Finished, thrown } from './dispatch.js';
import { type Episode, playEpisodes } from './evaluate.js';
import { type ReplayTask, trainOnDataset, trainOnReplay } from './replay-job.js';

/** Train a member, then play its evaluation episodes. The result depends on nothing but this and the workshop's recipe. */
export interface Job {
  slot: number;
  state: MemberState;
  /** Zero to only play the episodes. */
  budget: number;
  /** Default `'cpu'`. */
  device?: Device;
  replay: ReplayTask | undefined;
  seeds: number[];
  evalSteps: number | undefined;
  /** Whether the caller's fitness function will want each episode's `info`. */
  withInfo: boolean;
}

interface Trained {
  metrics: Record<string, number>;
  experience?: Experience;
}

export type Played = Trained & { episodes: Episode[] };
export type JobResult = Finished<MemberState, Played> | Failed;

/** The live objects that jobs run on. Each thread has its own. */
export interface Workshop {
  source: AlgorithmSource;
  env: VectorEnv;
  evalEnv: VectorEnv;
  collector: CollectRollouts<Hyperparameters> | undefined;
  close(): Promise<void>;
}

async function trainOnRollouts(
  { env, collector = collect }: Workshop,
  agent: Agent,
  budget: number,
  means: Means,
): Promise<undefined> {
  const end = agent.steps + budget;
  while (agent.steps < end) {
    const steps = Math.min(agent.learner.setting('learnStep'), end - agent.steps);
    const rollout = await collector(agent, env, steps);
    // Members would otherwise get unequal budgets, and the run would misreport its steps.
    if (rollout?.rewards?.length >= steps + env.numEnvs) {
      throw new RangeError(`collectRolloutsFn was asked for ${steps} steps, but returned ${rollout.rewards.length}`);
    }
    means.addAll(await learnOnPolicy(agent.learner, rollout));
  }
}

/** Runs jobs on one workshop, which it builds when the first job comes. */
export class MemberRunner implements JobRunner<Job, JobResult> {
  private workshop: Promise<Workshop> | undefined;
  private steps = 0;

  constructor(
    private readonly open: () => Promise<Workshop>,
    private readonly control: Control,
  ) {}

  async run(job: Job): Promise<JobResult> {
    let doing = 'setting up';
    this.steps = 0;
    try {
      await this.control.yieldOrStop();
      this.workshop ??= this.open();
      const workshop = await this.workshop;
      const started = performance.now();
      const agent = new Agent(workshop.source, job.state);
      doing = 'training';
      assertFiniteWeights(agent.state);
      const trained =
        job.budget > 0
          ? await agent.learner.onDevice(job.device ?? 'cpu', () => this.train(workshop, agent, job))
          : { metrics: {} };
      doing = 'evaluation';
      const episodes = await this.play(workshop.evalEnv, agent, job);
      return {
        outcome: 'done',
        state: agent.state,
        ...trained,
        episodes,
        seconds: (performance.now() - started) / 1000,
      };
    } catch (error) {
      const result = thrown(error, job.state, this.steps, doing);
      if (result.outcome === 'failed' && result.died) {
        const dead = await this.workshop?.catch(() => undefined);
        this.workshop = undefined;
        await dead?.close().catch(() => undefined);
      }
      return result;
    }
  }

  async close(): Promise<void> {
    const workshop = await this.workshop?.catch(() => undefined);
    await workshop?.close().catch((error: unknown) => warnOnce(`closing an environment failed: ${messageOf(error)}`));
  }

  private async train(workshop: Workshop, agent: Agent, { slot, budget, replay }: Job): Promise<Trained> {
    const means = new Means();
    const advance = (steps: number): Promise<void> | undefined => {
      this.steps += steps;
      this.control.report(slot, this.steps);
      return this.control.yieldOrStop();
    };
    const { env } = workshop;
    const experience =
      replay && agent.algorithm.kind === 'offline'
        ? await trainOnDataset(agent, budget, replay, means, advance)
        : await this.takeTurn(env, agent, means, advance, () =>
            replay ? trainOnReplay(agent, env, budget, replay, means) : trainOnRollouts(workshop, agent, budget, means),
          );
    return { metrics: means.values, experience };
  }

  /** Sets the environment to where the member left it, runs `work`, and puts its open episodes away again. */
  private async takeTurn<T>(
    env: VectorEnv,
    agent: Agent,
    means: Means,
    advance: (steps: number) => Promise<void> | undefined,
    work: () => Promise<T>,
  ): Promise<T> {
    const { state, random } = agent.learner;
    await env.reset({ seed: random.integer(SEED_LIMIT) });
    // A live environment is the user's own object, and each member's turn on it starts afresh.
    const isLive = env.duplicate === undefined;
    if (!isLive) env.restore(state.episodes);
    if (isLive || state.episodes === undefined) state.rewardStats?.open.fill(0);
    else if (state.memory) agent.actorFor(env.numEnvs, false).resume(state.memory);

    env.onStep = ({ terminated, truncated, episodeReturns }) => {
      for (let row = 0; row < env.numEnvs; row++) {
        if (terminated[row] || truncated[row]) means.add('trainReturn', episodeReturns[row]);
      }
      return advance(env.numEnvs);
    };
    const result = await work().finally(() => {
      env.onStep = undefined;
    });
    state.episodes = isLive ? undefined : env.suspend();
    if (agent.learner.isRecurrent)
      state.memory = state.episodes ? structuredClone(agent.actorFor(env.numEnvs, false).carried) : undefined;
    if (state.episodes === undefined && means.values.trainReturn === undefined) {
      warnOnce(
        `no episode of ${env.name} ended within a generation, and each generation starts it afresh, so members never see an ending. ` +
          'Raise evoSteps, or give makeEnv an environment with getState() and setState()',
      );
    }
    return result;
  }

  private async play(env: VectorEnv, agent: Agent, { seeds, evalSteps, withInfo }: Job): Promise<Episode[]> {
    env.onStep = () => this.control.yieldOrStop();
    try {
      const episodes = await playEpisodes(agent, env, seeds, { maxSteps: evalSteps });
      return withInfo ? episodes : episodes.map(({ info: _, ...episode }) => episode);
    } finally {
      env.onStep = undefined;
    }
  }
}
