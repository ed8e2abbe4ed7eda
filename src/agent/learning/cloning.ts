// Behaviour cloning: fits an agent's policy to recorded actions, and its critic to the returns that followed them.
import { count, matching, parseOptions, seedSchema, signalSchema, z } from '../../core/options.js';
import { platform } from '../../core/platform.js';
import { stream } from '../../core/random.js';
import { loadTransitions } from '../../data/load.js';
import type { DatasetSource, OfflineData } from '../../data/types.js';
import { type Tensor, tf } from '../../engine/index.js';
import { leavesOf, maskSize } from '../../env/spaces.js';
import { ActionScale } from '../acting/action-scale.js';
import { Agent, agentSchema } from '../agent.js';
import type { AlgorithmContext, CloningBatch, Definition } from '../algorithm/definition.js';
import { SHARED_HYPERPARAMETERS } from '../algorithm/shared-hyperparameters.js';
import { addReplayedRewards, addRewards, createRewardStats, rewardScale } from '../member/normalizers.js';
import { assertFiniteWeights, isUntrained, type MemberState, untrainedState } from '../member/state.js';
import { beginWarmUp } from '../member/warm-up.js';
import { Learner } from './learner.js';
import { minibatchSampler } from './rollout-update.js';
import { gatherRows, Means, updateRunner } from './updates.js';

export interface CloneBehaviorOptions {
  /** The number of minibatches to learn from. Default 3,000. */
  updates?: number;
  /** Default 128. */
  batchSize?: number;
  /** Adam's initial learning rate, which falls linearly to zero. Default 0.003. */
  lr?: number;
  /** Decides the order of the rows. Default: the agent's seed. */
  seed?: number;
  /** Stops cloning, and rejects with the signal's reason. */
  signal?: AbortSignal;
}

const OWNER = 'cloneBehavior';
const schema = z.strictObject({
  updates: count.default(3000),
  batchSize: count.default(128),
  lr: z.number().gt(0).default(3e-3),
  seed: seedSchema.optional(),
  signal: signalSchema.optional(),
});
const argumentsSchema = z.object({
  agent: agentSchema,
  dataset: matching('a dataset', (value) => value !== undefined),
});

/** The noise on recorded Box actions, which keeps a Gaussian policy from losing the spread that it explores with. */
const ACTION_NOISE = 0.2;
/** An episode that was cut off is taken to go on earning the mean of this many of its last rewards. */
const TAIL_STEPS = 100;
/** Timers and messages get a turn this often, so that a page stays responsive. */
const TURN_MS = 30;

/** The loss of an on-policy algorithm: the actions' negative log-likelihood, and the critic's squared error. */
function likelihoodLoss(definition: Definition, context: AlgorithmContext & { batch: CloningBatch }) {
  const { batch, actionSpace, noise } = context;
  const spread = leavesOf(actionSpace).flatMap(({ kind, size }) =>
    new Array<number>(size).fill(kind === 'Box' ? ACTION_NOISE : 0),
  );
  const action = spread.some(Boolean)
    ? tf.add(batch.action, tf.mul(noise.normal(batch.action.shape), spread))
    : batch.action;
  const policyLoss = tf.neg(tf.mean(definition.logProb?.({ ...context, ...batch, action }) as Tensor));
  const value = definition.value?.({ ...context, observation: batch.observation }) as Tensor | undefined;
  if (!value) return { loss: policyLoss, policyLoss };
  const valueLoss = tf.mean(tf.square(tf.sub(tf.reshape(value, [-1]), batch.return)));
  return { loss: tf.add(policyLoss, valueLoss), policyLoss, valueLoss };
}

const cloningDefinitions = new WeakMap<Definition, Definition>();

/** The algorithm with the cloning loss in place of its own. It is kept, since compiled programs are cached by it. */
function forCloning(definition: Definition): Definition {
  const { name, multiAgent, warmStart, logProb } = definition;
  if (multiAgent) throw new TypeError(`${OWNER}: ${name} is a multi-agent algorithm, and a dataset has one player`);
  const loss = warmStart?.cloningLoss ?? (logProb && ((context) => likelihoodLoss(definition, context)));
  if (!loss)
    throw new TypeError(`${OWNER}: ${name} has neither logProb nor warmStart.cloningLoss. Use PPO, DQN, SAC or TD3`);
  const cloning = cloningDefinitions.get(definition) ?? {
    ...definition,
    hyperparameters: { ...definition.hyperparameters, lr: SHARED_HYPERPARAMETERS['on-policy'].lr },
    losses: { cloning: { loss } } as Definition['losses'],
  };
  cloningDefinitions.set(definition, cloning);
  return cloning;
}

/** Each row's discounted return, divided by `scale`. */
function returnsOf({ rewards, terminated, truncated, size }: OfflineData, gamma: number, scale: number): Float32Array {
  const returns = new Float32Array(size);
  let later = 0;
  for (let row = size - 1; row >= 0; row--) {
    if (terminated[row] || truncated[row]) later = 0;
    if (truncated[row] && gamma < 1) {
      let first = row;
      while (first > Math.max(0, row + 1 - TAIL_STEPS) && !terminated[first - 1] && !truncated[first - 1]) first--;
      for (let at = first; at <= row; at++) later += rewards[at] / (row + 1 - first) / (1 - gamma);
    }
    later = rewards[row] + gamma * later;
    returns[row] = later / scale;
  }
  return returns;
}

/** The agent's state, with the algorithm's defaults for a warm start unless it has learned with others. */
function startingState({ state, source }: Agent): MemberState {
  const copy = { ...structuredClone(state), warmUp: undefined };
  const { definition } = source.algorithm;
  const own = Object.entries(definition.warmStart?.hp ?? {}).filter(([name]) => !state.chosen.hp.includes(name));
  if (own.length === 0 || !isUntrained(state)) return copy;
  Object.assign(copy.hp, Object.fromEntries(own));
  const { networks } = untrainedState(definition, copy, source.network?.code);
  for (const [name, network] of Object.entries(networks))
    if (network.architecture.outputs === 0) copy.networks[name] = network;
  return copy;
}

function fitNormalizers(learner: Learner, data: OfflineData): void {
  const { state } = learner;
  learner.observe(data.observations);
  const variance = state.observationStats?.variance ?? [];
  // An element that the data never varies would be scaled up without limit once it does.
  for (let i = 0; i < variance.length; i++) if (variance[i] < 1e-12) variance[i] = 1;
  if (!state.rewardStats) return;
  state.rewardStats = createRewardStats();
  if (state.replay) addReplayedRewards(state.rewardStats, data.rewards, 1);
  else addRewards(state.rewardStats, { ...data, numEnvs: 1 }, learner.numericHp('gamma'));
  state.rewardStats.open = new Float64Array(0);
}

/**
 * Teaches a copy of an agent to act as a dataset's player did. Resolves to that copy, for `from` in `createPopulation`,
 * and to the means of the losses over the last tenth of the updates.
 */
export async function cloneBehavior<Hp>(
  agent: Agent<Hp>,
  dataset: DatasetSource,
  options: CloneBehaviorOptions = {},
): Promise<{ agent: Agent<Hp>; metrics: Record<string, number> }> {
  const given = parseOptions(OWNER, argumentsSchema, { agent, dataset }).agent;
  const { updates, batchSize, lr, seed = given.state.seed, signal } = parseOptions(OWNER, schema, options);
  const definition = forCloning(given.algorithm.definition);
  if (given.learner.isRecurrent) throw new TypeError(`${OWNER}: an agent with an LSTM can't be cloned into`);
  const data = await loadTransitions(dataset, { env: given, signal });

  const state = startingState(given);
  const { hp, random } = state;
  const learnerOf = (): Learner => new Learner(definition, state, given.source.network?.code);
  fitNormalizers(learnerOf(), data);
  Object.assign(state, { hp: { ...hp, lr }, random: stream(seed, 'cloning').getState() });
  const learner = learnerOf();
  const { actionSpace } = learner;
  const columns: Record<string, Float32Array> = {
    observation: data.observations,
    actionMask: data.actionMasks ?? new Float32Array(data.size * maskSize(actionSpace)).fill(1),
    action: new Float32Array(data.actions.length),
    return: returnsOf(data, learner.numericHp('gamma'), rewardScale(state.rewardStats)),
  };
  new ActionScale(actionSpace).toPolicy(data.actions, columns.action);

  const rows = new Int32Array(Math.min(batchSize, data.size));
  const size = rows.length;
  const program = learner.updateProgram(`cloning ${size}`, (tracer) =>
    tracer.update('cloning', {
      observation: tracer.observation('observation', size),
      actionMask: tracer.actionMask('actionMask', size),
      action: tracer.data('action', [size, actionSpace.size]),
      return: tracer.data('return', [size]),
    }),
  );
  const [fill, means, metrics] = [minibatchSampler(data.size, learner.random), new Means(), {}];
  const runUpdate = updateRunner(learner, program, metrics);
  for (let update = 0, turn = Date.now(); update < updates; update++) {
    learner.setNumericHp('lr', lr * (1 - update / updates));
    fill(rows);
    for (const name in program.data) gatherRows(columns[name], rows, program.data[name] as Float32Array);
    runUpdate();
    if (update >= Math.floor(0.9 * updates)) means.addAll(metrics);
    if (Date.now() - turn < TURN_MS) continue;
    await platform.get().nextTurn();
    signal?.throwIfAborted();
    turn = Date.now();
  }
  assertFiniteWeights(state);
  beginWarmUp(learner);
  return { agent: new Agent(agent.source, { ...state, hp, random }), metrics: means.values };
}
