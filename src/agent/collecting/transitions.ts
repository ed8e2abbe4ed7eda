import { byteRunsOf } from '../../buffers/packing.js';
import type { Transitions } from '../../buffers/store.js';
import { copyRow } from '../../core/arrays.js';
import { parseOptions, z } from '../../core/options.js';
import { isPromise, type MaybePromise } from '../../core/promise.js';
import { asVectorEnv } from '../../env/build-env.js';
import type { Env, ParallelEnv } from '../../env/env.js';
import { assertSameSpaces } from '../../env/space-data.js';
import { maskSize } from '../../env/spaces.js';
import { assertNeedsNoOpponents, type VectorBatch, type VectorEnv } from '../../env/vector-env.js';
import type { Actor } from '../acting/actor.js';
import { type Agent, agentSchema } from '../agent.js';
import { startEpisodes } from './open-episodes.js';

/** @internal Steps an environment that has open episodes, and lays each step out as transitions, in reused arrays. */
export class TransitionCollector {
  readonly transitions: Transitions & Required<Omit<Transitions, 'bytes'>>;
  /** How many episodes the last step ended. */
  ended = 0;

  constructor(
    private readonly actor: Actor,
    private readonly env: VectorEnv,
  ) {
    const { numEnvs, observationSpace, actionSpace } = env;
    const floats = (width: number): Float32Array => new Float32Array(numEnvs * width);
    this.transitions = {
      observations: floats(observationSpace.size),
      actions: floats(actionSpace.size),
      rewards: floats(1),
      nextObservations: floats(observationSpace.size),
      terminated: new Uint8Array(numEnvs),
      truncated: new Uint8Array(numEnvs),
      actionMasks: floats(maskSize(actionSpace)),
      nextActionMasks: floats(maskSize(actionSpace)),
      bytes: byteRunsOf(observationSpace),
    };
  }

  /** `epsilon` is each row's chance of a random action; the default is the agent's own. */
  step(epsilon?: number): MaybePromise<void> {
    const { observations, actionMasks, actions } = this.transitions;
    const current = this.env.current as VectorBatch;
    observations.set(current.observations);
    actionMasks.set(current.actionMasks);
    actions.set(this.actor.act(observations, actionMasks, epsilon));
    const stepped = this.env.step(actions);
    return isPromise(stepped) ? stepped.then((batch) => this.readStep(batch)) : this.readStep(stepped);
  }

  private readStep(batch: VectorBatch): void {
    const { rewards, terminated, truncated, nextObservations, nextActionMasks } = this.transitions;
    const [size, masks] = [nextObservations.length / rewards.length, nextActionMasks.length / rewards.length];
    nextObservations.set(batch.observations);
    nextActionMasks.set(batch.actionMasks);
    this.ended = 0;
    for (let row = 0; row < rewards.length; row++) {
      rewards[row] = batch.rewards[row];
      terminated[row] = batch.terminated[row];
      truncated[row] = batch.truncated[row];
      if (!terminated[row] && !truncated[row]) continue;
      // The row already shows its next episode.
      copyRow(batch.finalObservations, row * size, nextObservations, row * size, size);
      copyRow(batch.finalActionMasks, row * masks, nextActionMasks, row * masks, masks);
      this.actor.startEpisode(row);
      this.ended++;
    }
  }
}

const OWNER = 'collectTransitions';
const schema = z.strictObject({ epsilon: z.number().min(0).max(1).optional() });

/**
 * Lets an off-policy agent explore for one step of each sub-environment, and gives the transitions for `memory.add`.
 * `epsilon` is the chance of a random action. Open episodes go on from where the last call left them.
 */
export async function collectTransitions<Hp>(
  agent: Agent<Hp>,
  env: VectorEnv | Env | ParallelEnv,
  options: { epsilon?: number } = {},
): Promise<Transitions> {
  parseOptions(OWNER, z.object({ agent: agentSchema }), { agent });
  const { epsilon } = parseOptions(OWNER, schema, options);
  const { name, kind } = agent.algorithm;
  if (kind === 'on-policy') throw new TypeError(`${OWNER}: ${name} is an on-policy algorithm. Use collectRollouts`);
  const vector = asVectorEnv(OWNER, env);
  assertNeedsNoOpponents(OWNER, vector, agent, 'trainSelfPlay');
  assertSameSpaces('the agent', agent, vector.name, vector);
  if (!vector.current) await startEpisodes(agent, vector);
  const collector = new TransitionCollector(agent.actorFor(vector.numEnvs, false), vector);
  await collector.step(epsilon);
  agent.state.steps += vector.numEnvs;
  return collector.transitions;
}
