// The probability of each discrete choice, laid out as an action mask is.
import { oneHot, type Tensor, tf } from '../../engine/index.js';
import type { Space } from '../../env/spaces.js';
import { categoricalSources, type Noise } from '../../nn/distributions.js';
import type { Network } from '../../nn/network.js';
import type { Learner, MemberProgram } from '../learning/learner.js';
import { allFinite, DivergenceError } from '../member/state.js';
import type { Tracer } from '../tracing/tracer.js';
import { traceAct } from './actor.js';

export class NoProbabilities extends TypeError {}

/** The sizes of a space's groups of choices. A MultiBinary space has none. */
export function groupsOf(space: Space): readonly number[] {
  return space.kind === 'Discrete' ? [space.n] : space.kind === 'MultiDiscrete' ? space.nvec : [];
}

/**
 * Asks `logProb` about every choice, in a batch with a row for each. While one element of an action varies, the others
 * keep their likeliest choice.
 */
function enumerate(tracer: Tracer, observation: Tensor, actionMask: Tensor): Tensor {
  const { definition, actionSpace } = tracer.structure;
  const isBinary = actionSpace.kind === 'MultiBinary';
  const groups = isBinary ? new Array<number>(actionSpace.size).fill(2) : groupsOf(actionSpace);
  const choices = groups.flatMap((count, group) => Array.from({ length: count }, (_, choice) => ({ group, choice })));
  const repeat = (row: Tensor): Tensor => tf.add(row, tf.zeros([choices.length, 1]));
  const [observations, context] = [repeat(observation), tracer.context({ noisy: false })];
  // Every row has the same observation, so a network runs on one row only.
  const once = (network: Network): Network =>
    new Proxy(network, {
      apply: (_, __, inputs: Tensor[]) =>
        inputs.length === 1 && inputs[0] === observations ? repeat(network(observation)) : network(...inputs),
    });
  const varied = tf.tensor2d(choices.map(({ group, choice }) => groups.map((_, i) => (i === group ? choice : 0))));
  const kept = tf.tensor2d(choices.map(({ group }) => groups.map((_, i) => Number(i !== group))));
  const likeliest = groups.length > 1 ? tf.reshape(traceAct(tracer, 1, true).action, [1, -1]) : 0;
  const logProb = definition.logProb?.({
    ...context,
    nets: Object.fromEntries(Object.entries(context.nets).map(([name, network]) => [name, once(network)])),
    observation: observations,
    actionMask: repeat(actionMask),
    action: tf.add(varied, tf.mul(kept, likeliest)),
  });
  const scores = tracer.perRow('logProb', { logProb }, choices.length).logProb;
  if (isBinary) return tf.slice(tf.softmax(tf.reshape(scores, [-1, 2])), [0, 1], [-1, 1]);
  const parts = tf.split(tf.reshape(scores, [1, -1]), [...groups], 1).map((part) => tf.softmax(part));
  return tf.concat(parts, 1);
}

/** The probabilities for one observation. `epsilon` is the share of random actions. LSTM states are carried. */
export function traceProbabilities(tracer: Tracer, epsilon: Tensor | number): Tensor {
  const { definition, actionSpace, team } = tracer.structure;
  const refuse = (reason: string): never => {
    throw new NoProbabilities(`This ${definition.name} agent has no probabilities, since ${reason}`);
  };
  if (team) refuse('it is a team');
  if (!['Discrete', 'MultiDiscrete', 'MultiBinary'].includes(actionSpace.kind))
    refuse(`its actions are ${actionSpace}, and not Discrete, MultiDiscrete or MultiBinary`);
  tracer.lstmStates.source = 'carried';
  const observation = tracer.observation('observation', 1);
  const actionMask = tracer.actionMask('actionMask', 1) as Tensor;
  const context = { ...tracer.context({ noisy: false }), observation, actionMask };
  if (definition.logProb) {
    const action = tf.zeros([1, actionSpace.size]);
    const source = categoricalSources.get(definition.logProb({ ...context, action }) as Tensor);
    return source?.action === action ? tf.exp(source.logProbs) : enumerate(tracer, observation, actionMask);
  }
  if (actionSpace.kind !== 'Discrete') return refuse('its algorithm has no logProb');
  const draw = (): never => refuse('its algorithm samples actions and has no logProb');
  const noise: Noise = { uniform: draw, normal: draw, ornsteinUhlenbeck: draw };
  const { action } = tracer.perRow('act', definition.act({ ...context, noise, deterministic: false }), 1);
  const greedy = oneHot(tf.reshape(action, [-1]), actionSpace.n);
  return tf.add(tf.mul(greedy, tf.sub(1, epsilon)), tf.mul(tf.div(actionMask, tf.sum(actionMask)), epsilon));
}

/** Computes a member's probabilities for one flat observation at a time. */
export class Probabilities {
  private program: MemberProgram | NoProbabilities | undefined;
  private readonly schedule: { epsilon: number } | undefined;

  constructor(private readonly learner: Learner) {
    this.schedule = learner.state.replay;
  }

  get areKnown(): boolean {
    return !(this.bound() instanceof NoProbabilities);
  }

  /** `episodeState` is an actor's, and is only read. The result is reused by the next call. */
  of(observation: Float32Array, mask: Float32Array, episodeState?: MemberProgram['episodeState']): Float32Array {
    const program = this.bound();
    if (program instanceof NoProbabilities) throw new TypeError(program.message);
    program.data.observation?.set(observation);
    program.data.actionMask?.set(mask);
    program.data.epsilon?.fill(this.schedule?.epsilon ?? 0);
    for (const name in program.episodeState) {
      if (episodeState?.[name]) program.episodeState[name].set(episodeState[name]);
      else program.episodeState[name].fill(0);
    }
    program.run();
    const { probabilities } = program.outputs;
    if (!allFinite(probabilities)) throw new DivergenceError('its policy gave probabilities that are not finite');
    return probabilities;
  }

  private bound(): MemberProgram | NoProbabilities {
    try {
      this.program ??= this.learner.unsharedProgram('probabilities', (tracer) => ({
        probabilities: traceProbabilities(tracer, tracer.data('epsilon', [])),
      }));
    } catch (error) {
      if (!(error instanceof NoProbabilities)) throw error;
      this.program = error;
    }
    return this.program;
  }
}
