import { isRecord } from '../../core/options.js';
import { show } from '../../core/text.js';
import { type Operands, type Tensor, tf, valueAndGrads } from '../../engine/index.js';
import type { HasSpaces } from '../../env/space-data.js';
import { maskSize } from '../../env/spaces.js';
import type { PlacedAgent } from '../../env/team.js';
import { traceAdam } from '../../nn/adam.js';
import type { CustomNetwork } from '../../nn/custom.js';
import type { Noise } from '../../nn/distributions.js';
import { toFeatures } from '../../nn/features.js';
import type { Stacking } from '../../nn/images.js';
import { type Architecture, offsetsOf, splitParameters } from '../../nn/mlp.js';
import type { Network } from '../../nn/network.js';
import { type AlgorithmContext, type Definition, networksNamed } from '../algorithm/definition.js';
import type { HyperparameterSchema, Hyperparameters } from '../algorithm/hyperparameters.js';
import { callableNetwork, LstmStates } from './network-call.js';

/** Everything about a member that a trace depends on. Members with equal structures share compiled programs. */
export interface MemberStructure extends HasSpaces {
  definition: Definition;
  architectures: Record<string, Architecture>;
  /** The hyperparameters that are constants in a trace, and not inputs of its program. */
  fixed: Hyperparameters;
  /** Set if images go through a CNN. They are then scaled by their bounds, and not by running statistics. */
  images: Stacking | undefined;
  custom: CustomNetwork | undefined;
  team: PlacedAgent[] | undefined;
  /** The networks whose learning rate is multiplied by the input `warmUp/<name>`. */
  warmingUp?: readonly string[];
  /** The shapes of the networks that the member was given, whose weights are the inputs `anchor/<name>`. */
  anchors?: Record<string, Architecture>;
}

function isTensor(value: unknown): value is Tensor {
  return value instanceof tf.Tensor;
}

/**
 * Checks what a loss returned, and separates the loss from the other values. An error's message starts with `where`.
 */
export function scalarsOf(where: string, result: unknown): { loss: Tensor; aux: Record<string, Tensor> } {
  const scalars: Record<string, unknown> = isTensor(result)
    ? { loss: result }
    : { loss: undefined, ...(result as object) };
  for (const [key, value] of Object.entries(scalars)) {
    if (isTensor(value) && (value.size === 1 || key === 'priority')) continue;
    const got = isTensor(value) ? `shape [${value.shape}]; take its mean` : show(value);
    throw new TypeError(`${where}, ${key} must be a scalar tensor, got ${got}`);
  }
  const { loss, ...aux } = scalars as Record<string, Tensor>;
  return { loss: tf.reshape(loss, []), aux };
}

/**
 * The `hp` that traced functions get. A fixed value is plain. Any other is the input `hp/<name>`, declared when first
 * read.
 */
export function tracedHyperparameters(
  schema: HyperparameterSchema,
  fixed: Hyperparameters,
  operands: Operands,
): AlgorithmContext['hp'] {
  const hp = {};
  for (const name of Object.keys(schema)) {
    Object.defineProperty(hp, name, { enumerable: true, get: () => fixed[name] ?? operands.input(`hp/${name}`, []) });
  }
  return hp;
}

/**
 * Builds the tensors that an algorithm's functions get in one trace. Operands are named `<source>/<name>`, and
 * `Learner` supplies each from its source: `hp`, `weights`, `target`, `m`, `v`, `scaling`, `uniform`, `normal`,
 * `episode`, `warmUp`, `anchor`, `anchorWeight`, or `data` for what the caller writes.
 */
export class Tracer {
  readonly lstmStates: LstmStates;
  private draws = 0;

  constructor(
    readonly structure: MemberStructure,
    readonly operands: Operands,
  ) {
    this.lstmStates = new LstmStates(operands);
  }

  data(name: string, shape: readonly number[]): Tensor {
    return this.operands.input(`data/${name}`, shape);
  }

  hp(name: string): Tensor {
    return this.operands.input(`hp/${name}`, []);
  }

  /**
   * Declares the raw observations `name` as an input, and returns them as network features. In a team, only `agent`'s.
   */
  observation(name: string, rows: number, agent?: PlacedAgent): Tensor {
    const { observationSpace, fixed, images } = this.structure;
    const { size } = observationSpace;
    const scaling = fixed.normalizeObservations
      ? { mean: this.operands.input('scaling/mean', [size]), scale: this.operands.input('scaling/scale', [size]) }
      : undefined;
    const flat = this.data(name, [rows, size]);
    if (!agent) return toFeatures(observationSpace, flat, { scaling, images });
    const features = toFeatures(agent.observationSpace, flat, { scaling, images, first: agent.at.observation });
    this.lstmStates.agentIds.set(features, agent.id);
    return features;
  }

  actionMask(name: string, rows: number): Tensor | undefined {
    const size = maskSize(this.structure.actionSpace);
    return size > 0 ? this.data(name, [rows, size]) : undefined;
  }

  /**
   * The argument of the algorithm's functions. `trained` holds the parameters that gradients are taken for. With
   * `noisy` false, noisy layers use their mean weights.
   */
  context({
    trained = {},
    noisy = true,
  }: {
    trained?: Record<string, Tensor[]>;
    noisy?: boolean;
  } = {}): AlgorithmContext {
    const { definition, architectures, fixed, actionSpace, custom, anchors } = this.structure;
    const { operands } = this;
    const noise = this.noise();
    const networks = (parameters: (name: string) => Tensor[], shapes = architectures): Record<string, Network> =>
      Object.fromEntries(
        Object.keys(shapes).map((name) => [
          name,
          callableNetwork({
            algorithm: definition.name,
            name,
            architecture: shapes[name],
            parameters: () => parameters(name),
            normal: noisy ? noise.normal : undefined,
            custom,
            lstmStates: this.lstmStates,
          }),
        ]),
      );
    return {
      nets: networks((name) => trained[name] ?? this.parameters('weights', name)),
      targets: networks((name) => this.parameters('target', name)),
      hp: tracedHyperparameters(definition.hyperparameters, fixed, this.operands),
      actionSpace,
      noise,
      anchor: anchors && {
        nets: networks((name) => this.parameters('anchor', name, anchors[name]), anchors),
        get weight() {
          return operands.input('anchorWeight/', []);
        },
      },
    };
  }

  /** Checks what a function of the algorithm returned: named tensors, each with one row per observation. */
  perRow(source: string, result: unknown, rows: number): Record<string, Tensor> {
    const { name } = this.structure.definition;
    if (!isRecord(result) || isTensor(result))
      throw new TypeError(`${name}.${source}() must return an object of tensors, got ${show(result)}`);
    const entries = Object.entries(result).map(([key, tensor]) => {
      if (isTensor(tensor) && tensor.shape[0] === rows) return [key, tf.cast(tensor, 'float32')];
      const got = isTensor(tensor) ? `shape [${tensor.shape}]` : show(tensor);
      throw new TypeError(
        `${name}.${source}(): ${key} must be a tensor with one row for each of ${rows} observations, got ${got}`,
      );
    });
    return Object.fromEntries(entries);
  }

  /** The gradients of one loss, by network, and the scalars that it logs. */
  gradients(
    lossName: string,
    batch: unknown,
  ): { gradients: Record<string, Tensor[]>; metrics: Record<string, Tensor> } {
    const { definition, architectures } = this.structure;
    const names = networksNamed(definition.losses[lossName].trains, architectures);
    const groups = names.map((name) => {
      const flat = this.operands.state(`weights/${name}`, [offsetsOf(architectures[name]).size]);
      return splitParameters(architectures[name], flat);
    });
    const byNetwork = (tensors: Tensor[]): Record<string, Tensor[]> => {
      const rest = [...tensors];
      return Object.fromEntries(names.map((name, i) => [name, rest.splice(0, groups[i].length)]));
    };
    const { loss, aux, grads } = valueAndGrads((parameters) => {
      const result = definition.losses[lossName].loss({ ...this.context({ trained: byNetwork(parameters) }), batch });
      return scalarsOf(`${definition.name}: in losses.${lossName}`, result);
    }, groups.flat());
    const isOnlyLoss = Object.keys(definition.losses).length === 1;
    return { gradients: byNetwork(grads), metrics: { [isOnlyLoss ? 'loss' : `${lossName}Loss`]: loss, ...aux } };
  }

  /** One optimiser step on a loss. Returns the scalars to log. */
  update(lossName: string, batch: unknown): Record<string, Tensor> {
    const { gradients, metrics } = this.gradients(lossName, batch);
    const lr = this.hp(this.structure.definition.losses[lossName].lr ?? 'lr');
    for (const [name, gradient] of Object.entries(gradients)) {
      const rate = this.structure.warmingUp?.includes(name)
        ? tf.mul(lr, this.operands.input(`warmUp/${name}`, []))
        : lr;
      traceAdam(this.operands, name, gradient, rate, this.hp('maxGradNorm'));
    }
    return Object.fromEntries(Object.entries(metrics).map(([key, value]) => [key, tf.cast(value, 'float32')]));
  }

  /** The Polyak update: moves each named network's target a share `tau` of the way towards that network. */
  moveTargets(names: readonly string[]): Record<string, Tensor> {
    const { operands } = this;
    for (const name of names) {
      const shape = [offsetsOf(this.structure.architectures[name]).size];
      const target = operands.state(`target/${name}`, shape);
      const gap = tf.sub(operands.weights(`weights/${name}`, shape), target);
      operands.update(`target/${name}`, tf.add(target, tf.mul(gap, this.hp('tau'))));
    }
    return {};
  }

  private noise(): Noise {
    const { operands } = this;
    const draw = (kind: string) => (shape: readonly number[]) => operands.input(`${kind}/${this.draws++}`, shape);
    return {
      uniform: draw('uniform'),
      normal: draw('normal'),
      ornsteinUhlenbeck: (shape, { theta, dt }) => {
        const name = `episode/${this.draws++}`;
        const decayed = tf.mul(operands.state(name, shape), tf.sub(1, tf.mul(theta, dt)));
        const next = tf.add(decayed, tf.mul(draw('normal')(shape), tf.sqrt(dt)));
        operands.update(name, next);
        return next;
      },
    };
  }

  private parameters(source: string, name: string, architecture = this.structure.architectures[name]): Tensor[] {
    return splitParameters(architecture, this.operands.weights(`${source}/${name}`, [offsetsOf(architecture).size]));
  }
}
