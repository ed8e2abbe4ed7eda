// Turns an architecture and its parameters into the function that an algorithm calls, such as
// `nets.actor(observation)`.
import { sum } from '../../core/statistics.js';
import { type Operands, type Tensor, tf } from '../../engine/index.js';
import { type CustomNetwork, runCustom } from '../../nn/custom.js';
import type { Noise } from '../../nn/distributions.js';
import { encode, type Recurrence } from '../../nn/encoder.js';
import { type Architecture, forward, inputWidth, offsetsOf } from '../../nn/mlp.js';
import type { Network } from '../../nn/network.js';

/** The prefixes under which a rollout stores an LSTM's state before each step, and after it. */
export const MEMORY = 'memory/';
export const NEXT_MEMORY = 'next/';

/** Supplies the LSTM states of one trace. Each network has a state, and in a team one for each agent that uses it. */
export class LstmStates {
  /**
   * `'carried'` keeps the states from call to call, for acting. Otherwise they are inputs, one for each sequence of
   * rows.
   */
  source: 'carried' | { sequenceLength: number } = { sequenceLength: 1 };
  /** The carried states before and after this step. */
  readonly outputs: Record<string, Tensor> = {};
  /** In a team, the id of the agent that each observation tensor belongs to. */
  readonly agentIds = new WeakMap<Tensor, string>();

  constructor(private readonly operands: Operands) {}

  recurrence(network: string, width: number, observation: Tensor): Recurrence {
    const { operands, outputs, source } = this;
    const key = [network, this.agentIds.get(observation) ?? []].flat().join('/');
    const [rows] = observation.shape;
    if (source !== 'carried') {
      const state = operands.input(`data/${MEMORY}${key}`, [rows / source.sequenceLength, 2 * width]);
      return { state, keep: source.sequenceLength > 1 ? operands.input('data/keep', [rows, 1]) : undefined };
    }
    const name = `episode/${MEMORY}${key}`;
    const state = operands.state(name, [rows, 2 * width]);
    const save = (next: Tensor): void => {
      if (outputs[MEMORY + key]) return;
      Object.assign(outputs, { [MEMORY + key]: state, [NEXT_MEMORY + key]: next });
      operands.update(name, next);
    };
    return { state, save };
  }
}

interface CallableNetworkOptions {
  algorithm: string;
  name: string;
  architecture: Architecture;
  parameters(): Tensor[];
  normal: Noise['normal'] | undefined;
  custom: CustomNetwork | undefined;
  lstmStates: LstmStates;
}

const widthOf = (tensors: readonly Tensor[]): number => sum(tensors.map((tensor) => tensor.shape[1] ?? 0));
const concatColumns = (tensors: Tensor[]): Tensor => (tensors.length === 1 ? tensors[0] : tf.concat(tensors, 1));

/**
 * Separates a network's inputs into the observation, which is the first `features` columns, and the extra inputs.
 * Separate tensors are not joined first, so that the gradient for an action need not pass through the CNN.
 */
function splitInputs(inputs: Tensor[], features: number): [Tensor, Tensor[]] {
  const count = inputs.findIndex((_, i) => widthOf(inputs.slice(0, i + 1)) === features) + 1;
  if (count > 0) return [concatColumns(inputs.slice(0, count)), inputs.slice(count)];
  const [observation, rest] = tf.split(concatColumns(inputs), [features, widthOf(inputs) - features], 1);
  return [observation, [rest]];
}

export function callableNetwork({
  algorithm,
  name,
  architecture,
  parameters,
  normal,
  custom,
  lstmStates,
}: CallableNetworkOptions): Network {
  const { encoder, outputs, free } = architecture;
  const label = `${algorithm}: the network "${name}"`;
  const call = (...inputs: Tensor[]): Tensor => {
    if (outputs === 0) throw new TypeError(`${label} has no outputs; read its .free parameters`);
    const width = inputWidth(architecture);
    if (!inputs.every((input) => input?.rank === 2) || widthOf(inputs) !== width)
      throw new TypeError(
        `${label} takes [rows, ${width}], got ${inputs.map((input) => `[${input?.shape}]`).join(' and ')}`,
      );
    const all = parameters();
    if (architecture.custom && custom)
      return runCustom(custom, Object.keys(architecture.custom), all, concatColumns(inputs), {
        name,
        inputs: width,
        outputs,
      });
    if (!encoder) return forward(architecture, all, concatColumns(inputs), normal);
    const [observation, rest] = splitInputs(inputs, encoder.features);
    const encoderParameters = all.slice(0, free > 0 ? -1 : undefined).slice(-offsetsOf(architecture).tensors.length);
    const encoded = encode(encoder, encoderParameters, observation, () =>
      lstmStates.recurrence(name, encoder.lstm, observation),
    );
    return forward(architecture, all, concatColumns([...encoded, ...rest]), normal);
  };
  const freeParameters = (): Tensor | undefined => {
    if (free === 0) throw new TypeError(`${label} has no free parameters`);
    return parameters().at(-1);
  };
  return Object.defineProperty(call, 'free', { get: freeParameters }) as Network;
}
