import type { MaybePromise } from '../../core/promise.js';
import { SEED_LIMIT } from '../../core/random.js';
import { warnOnce } from '../../core/warn.js';
import { episodeMeasures } from '../../env/joint-env.js';
import { MeasureMeans, TRAIN_INFO } from '../../env/measures.js';
import type { VectorBatch, VectorEnv } from '../../env/vector-env.js';
import type { Agent } from '../agent.js';
import type { Means } from '../learning/updates.js';

/** The episodes that a member finished while it trained. */
export interface TrainingEpisodes {
  returns: number[];
  meanLength?: number;
}

/** Resets every row, and clears what the agent kept from its last episodes, such as correlated noise. */
export function startEpisodes<Hp>(agent: Agent<Hp>, env: VectorEnv): MaybePromise<VectorBatch> {
  const actor = agent.actorFor(env.numEnvs, false);
  for (let row = 0; row < env.numEnvs; row++) actor.startEpisode(row);
  return env.reset({ seed: agent.learner.random.integer(SEED_LIMIT) });
}

/** Restores the member's open episodes in `env`, runs `work`, and saves those that are then open in the member. */
export async function withMemberEpisodes<T>(
  env: VectorEnv,
  agent: Agent,
  means: Means,
  advance: (steps: number) => Promise<void> | undefined,
  work: () => Promise<T>,
): Promise<{ result: T; episodes: TrainingEpisodes }> {
  const { state, random } = agent.learner;
  await env.reset({ seed: random.integer(SEED_LIMIT) });
  // A live environment is the user's own object, and each member's turn on it starts afresh.
  const isLive = env.duplicate === undefined;
  if (!isLive) env.restore(state.episodes);
  if (isLive || state.episodes === undefined) state.rewardStats?.open.fill(0);
  else if (state.memory) agent.actorFor(env.numEnvs, false).resume(state.memory);

  const returns: number[] = [];
  const measures = new MeasureMeans();
  let steps = 0;
  env.onStep = ({ terminated, truncated, episodeReturns, episodeLengths, infos }) => {
    for (let row = 0; row < env.numEnvs; row++) {
      if (!terminated[row] && !truncated[row]) continue;
      returns.push(episodeReturns[row]);
      means.add('trainReturn', episodeReturns[row]);
      measures.add(episodeMeasures(infos[row], env.possibleAgents !== undefined));
      steps += episodeLengths[row];
    }
    return advance(env.numEnvs);
  };
  const result = await work().finally(() => {
    env.onStep = undefined;
  });
  means.addAll(measures.named(TRAIN_INFO));
  state.episodes = isLive ? undefined : env.suspend();
  if (agent.learner.isRecurrent)
    state.memory = state.episodes ? structuredClone(agent.actorFor(env.numEnvs, false).episodeState) : undefined;
  if (state.episodes === undefined && returns.length === 0) {
    warnOnce(
      `no episode of ${env.name} ended within a generation, and each generation starts it afresh, so members never see an ending. ` +
        'Raise evoSteps, or give makeEnv an environment with getState() and setState()',
    );
  }
  return { result, episodes: { returns, meanLength: steps / returns.length || undefined } };
}
