import type { Rollout } from '../../buffers/rollout.js';
import { count, parseOptions, z } from '../../core/options.js';
import { isPromise } from '../../core/promise.js';
import { SEED_LIMIT } from '../../core/random.js';
import { asVectorEnv } from '../../env/build-env.js';
import type { Env, ParallelEnv } from '../../env/env.js';
import { assertSameSpaces } from '../../env/space-data.js';
import { assertNeedsNoOpponents, type VectorEnv } from '../../env/vector-env.js';
import { type Agent, agentSchema } from '../agent.js';

/** Gathers a rollout of about `steps` steps, summed over the sub-environments. */
export type CollectRollouts<Hp> = (agent: Agent<Hp>, env: VectorEnv, steps: number) => Rollout | Promise<Rollout>;

/** @internal `collectRollouts` for arguments that are known to be right. */
export async function collect<Hp>(agent: Agent<Hp>, env: VectorEnv, steps: number): Promise<Rollout> {
  const { numEnvs } = env;
  const length = Math.ceil(steps / numEnvs);
  const size = env.observationSpace.size;
  const actor = agent.actorFor(numEnvs, false);
  const isTeam = env.possibleAgents !== undefined;
  if (!env.current) for (let row = 0; row < numEnvs; row++) actor.startEpisode(row);
  let batch = env.current ?? (await env.reset({ seed: agent.learner.random.integer(SEED_LIMIT) }));

  const names = Object.keys(actor.outputs);
  const sources = names.map((name) => actor.outputs[name]);
  const columns = sources.map((source) => new Float32Array(length * source.length));
  const observations = new Float32Array(length * batch.observations.length);
  const actionMasks = new Float32Array(length * batch.actionMasks.length);
  const rewards = new Float32Array(length * numEnvs);
  const terminated = new Uint8Array(length * numEnvs);
  const truncated = new Uint8Array(length * numEnvs);
  const finalObservations = new Map<number, Float32Array>();

  for (let t = 0; t < length; t++) {
    observations.set(batch.observations, t * batch.observations.length);
    actionMasks.set(batch.actionMasks, t * batch.actionMasks.length);
    const actions = actor.act(batch.observations, batch.actionMasks);
    for (let i = 0; i < columns.length; i++) columns[i].set(sources[i], t * sources[i].length);
    const stepped = env.step(actions);
    batch = isPromise(stepped) ? await stepped : stepped;
    for (let e = 0, row = t * numEnvs; e < numEnvs; e++, row++) {
      rewards[row] = batch.rewards[e];
      terminated[row] = batch.terminated[e];
      truncated[row] = batch.truncated[e];
      if (terminated[row] || truncated[row]) actor.startEpisode(e);
      if (truncated[row] || (isTeam && terminated[row]))
        finalObservations.set(row, batch.finalObservations.slice(e * size, (e + 1) * size));
    }
  }
  const outputs = Object.fromEntries(names.map((name, i) => [name, columns[i]]));
  const lastObservations = batch.observations.slice();
  return {
    numEnvs,
    observations,
    actionMasks,
    outputs,
    rewards,
    terminated,
    truncated,
    finalObservations,
    lastObservations,
  };
}

const schema = z.object({ agent: agentSchema, steps: count });

/**
 * Lets an agent explore for `steps` steps, summed over the sub-environments and rounded up to a whole number for each.
 * Open episodes go on from where the last call left them.
 */
export async function collectRollouts<Hp>(
  agent: Agent<Hp>,
  env: VectorEnv | Env | ParallelEnv,
  steps: number,
): Promise<Rollout> {
  parseOptions('collectRollouts', schema, { agent, steps });
  if (agent.algorithm.kind !== 'on-policy')
    throw new TypeError(`collectRollouts: ${agent.algorithm.name} learns from replay. Use collectTransitions`);
  const vector = asVectorEnv('collectRollouts', env);
  assertNeedsNoOpponents('collectRollouts', vector, agent, 'trainSelfPlay');
  assertSameSpaces('the agent', agent, vector.name, vector);
  return collect(agent, vector, steps);
}
