// A network that the user supplies as a TensorFlow.js function.
import { callback, count, parseOptions, z } from '../core/options.js';
import type { Random } from '../core/random.js';
import { show } from '../core/text.js';
import { type Tensor, tf } from '../engine/index.js';
import type { Space } from '../env/spaces.js';
import { randomTensorWeight } from './encoder.js';

/** Describes which of an algorithm's networks is being built or run. */
interface NetworkRole {
  /** The network's name, such as `actor`, `critic` or `q`. */
  name: string;
  /** The width of the input: the observation's features, then any extra inputs, such as a critic's action. */
  inputs: number;
  outputs: number;
}

/** A user's network, which replaces every network of an algorithm. */
export interface CustomNetwork {
  /**
   * The parameters by name: each a shape, which Finch initialises, or a tensor of starting values. Draw any randomness
   * from `random`.
   */
  parameters(
    role: NetworkRole & { observationSpace: Space; random: Random },
  ): Record<string, readonly number[] | Tensor>;
  /** Maps [rows, inputs] to [rows, outputs]. It is traced once and compiled, as by `jit`. */
  forward(parameters: Readonly<Record<string, Tensor>>, input: Tensor, role: NetworkRole): Tensor;
}

export function assertCustomNetwork(owner: string, value: unknown): asserts value is CustomNetwork {
  parseOptions(owner, z.object({ network: z.object({ parameters: callback(), forward: callback() }) }), {
    network: value,
  });
}

const parametersSchema = z.record(
  z.string(),
  z.union([z.array(count), z.custom<Tensor>((value) => value instanceof tf.Tensor)], {
    error: 'must be a shape or a tensor',
  }),
);

/** The shapes of a custom network's parameters, and their starting values in that order. */
export function initializeCustom(
  network: CustomNetwork,
  role: Parameters<CustomNetwork['parameters']>[0],
): { shapes: Record<string, number[]>; values: number[] } {
  const shapes: Record<string, number[]> = {};
  let values: number[] = [];
  tf.tidy(() => {
    for (const [name, given] of Object.entries(
      parseOptions('network.parameters()', parametersSchema, network.parameters(role)),
    )) {
      shapes[name] = Array.isArray(given) ? given : given.shape;
      const length = tf.util.sizeFromShape(shapes[name]);
      values = values.concat(
        Array.isArray(given)
          ? Array.from({ length }, () => randomTensorWeight(given, role.random))
          : Array.from(given.dataSync()),
      );
    }
  });
  if (values.length === 0) throw new TypeError(`network.parameters() gave no parameters for ${role.name}`);
  return { shapes, values };
}

export function runCustom(
  network: CustomNetwork,
  names: readonly string[],
  parameters: readonly Tensor[],
  input: Tensor,
  role: NetworkRole,
): Tensor {
  const output: unknown = network.forward(
    Object.fromEntries(names.map((name, i) => [name, parameters[i]])),
    input,
    role,
  );
  const shape = [input.shape[0], role.outputs];
  if (output instanceof tf.Tensor && String(output.shape) === String(shape)) return output;
  throw new TypeError(
    `network.forward() must give the shape [${shape}] for ${role.name}, got ${output instanceof tf.Tensor ? `[${output.shape}]` : show(output)}`,
  );
}
