import type { Rollout } from '../../buffers/rollout.js';
import { copyRow } from '../../core/arrays.js';
import { count, parseOptions, z } from '../../core/options.js';
import { isPromise } from '../../core/promise.js';
import { asVectorEnv } from '../../env/build-env.js';
import type { Env, ParallelEnv } from '../../env/env.js';
import { assertSameSpaces } from '../../env/space-data.js';
import { assertNeedsNoOpponents, type VectorBatch, type VectorEnv } from '../../env/vector-env.js';
import type { Actor } from '../acting/actor.js';
import { type Agent, agentSchema } from '../agent.js';
import { startEpisodes } from './open-episodes.js';

/** Gathers a rollout of about `steps` steps, summed over the sub-environments. */
export type CollectRollouts<Hp> = (agent: Agent<Hp>, env: VectorEnv, steps: number) => Rollout | Promise<Rollout>;

/** Fills a rollout's columns, one step at a time. */
class RolloutWriter {
  readonly rollout: Rollout;
  private readonly sources: Float32Array[];
  private readonly columns: Float32Array[];
  private readonly isTeam: boolean;

  constructor(
    private readonly actor: Actor,
    env: VectorEnv,
    first: VectorBatch,
    length: number,
  ) {
    const { numEnvs } = env;
    this.isTeam = env.possibleAgents !== undefined;
    this.sources = Object.values(actor.outputs);
    this.columns = this.sources.map((source) => new Float32Array(length * source.length));
    this.rollout = {
      numEnvs,
      observations: new Float32Array(length * first.observations.length),
      actionMasks: new Float32Array(length * first.actionMasks.length),
      outputs: Object.fromEntries(Object.keys(actor.outputs).map((name, i) => [name, this.columns[i]])),
      rewards: new Float32Array(length * numEnvs),
      terminated: new Uint8Array(length * numEnvs),
      truncated: new Uint8Array(length * numEnvs),
      finalObservations: new Map(),
      lastObservations: new Float32Array(first.observations.length),
    };
  }

  /** Writes what the actor saw at step `t`, and what it returned. */
  writeAction(t: number, { observations, actionMasks }: VectorBatch): void {
    const { rollout, sources, columns } = this;
    writeStep(observations, rollout.observations, t);
    writeStep(actionMasks, rollout.actionMasks, t);
    for (let i = 0; i < columns.length; i++) writeStep(sources[i], columns[i], t);
  }

  /** Writes the environment's answer to step `t`. */
  writeOutcome(t: number, batch: VectorBatch): void {
    const { numEnvs, rewards, terminated, truncated } = this.rollout;
    for (let e = 0, row = t * numEnvs; e < numEnvs; e++, row++) {
      rewards[row] = batch.rewards[e];
      terminated[row] = batch.terminated[e];
      truncated[row] = batch.truncated[e];
      if (terminated[row] | truncated[row]) this.endEpisode(e, row, batch);
    }
  }

  private endEpisode(e: number, row: number, batch: VectorBatch): void {
    const { numEnvs, truncated, finalObservations } = this.rollout;
    const size = batch.observations.length / numEnvs;
    this.actor.startEpisode(e);
    if (truncated[row] || this.isTeam)
      finalObservations.set(row, batch.finalObservations.slice(e * size, (e + 1) * size));
  }
}

function writeStep(values: Float32Array, column: Float32Array, t: number): void {
  copyRow(values, 0, column, t * values.length, values.length);
}

/** @internal `collectRollouts` for arguments that are known to be right. */
export async function collect<Hp>(agent: Agent<Hp>, env: VectorEnv, steps: number): Promise<Rollout> {
  const { numEnvs } = env;
  const length = Math.ceil(steps / numEnvs);
  const actor = agent.actorFor(numEnvs, false);
  const first = env.current ?? (await startEpisodes(agent, env));
  const writer = new RolloutWriter(actor, env, first, length);
  const last = await play(actor, env, writer, first, length);
  writer.rollout.lastObservations.set(last.observations);
  return writer.rollout;
}

/**
 * Takes `length` steps, and returns the last batch. This loop is apart from `collect` so that V8 compiles little, and
 * does not do so again for each new rollout.
 */
async function play(
  actor: Actor,
  env: VectorEnv,
  writer: RolloutWriter,
  first: VectorBatch,
  length: number,
): Promise<VectorBatch> {
  let batch = first;
  for (let t = 0; t < length; t++) {
    const actions = actor.act(batch.observations, batch.actionMasks);
    writer.writeAction(t, batch);
    const stepped = env.step(actions);
    batch = isPromise(stepped) ? await stepped : stepped;
    writer.writeOutcome(t, batch);
  }
  return batch;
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
