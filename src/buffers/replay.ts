import { count, isRecord, parseOptions, seedSchema, z } from '../core/options.js';
import { type Random, stream } from '../core/random.js';
import { type ReplayBatch, Sampler } from './sampler.js';
import {
  append,
  createStore,
  type RowShape,
  type Store,
  sizeOf,
  type Transitions,
  updatePrioritySums,
} from './store.js';
import { parseTransitions, type Transition } from './transitions.js';

export interface ReplayOptions {
  /** How many transitions the buffer keeps; the oldest go first. Default 1,000,000. Memory is taken as it fills. */
  capacity?: number;
  /** The seed of `sample`. Default 0. Training functions use their own seed. */
  seed?: number;
}

export const DEFAULT_CAPACITY = 1_000_000;
export const MAX_N_STEP = 1000;
export const DEFAULT_N_STEP = 3;
export const DEFAULT_BETA = 0.4;

const nStepSchema = count.max(MAX_N_STEP);
const baseSchema = z.strictObject({
  capacity: count.default(DEFAULT_CAPACITY),
  seed: seedSchema.default(0),
});
const multiStepSchema = baseSchema.extend({ nStep: nStepSchema.default(DEFAULT_N_STEP) });
const prioritizedSchema = baseSchema.extend({
  alpha: z.number().min(0).max(1).default(0.6),
  nStep: nStepSchema.optional(),
});
const sampleSchema = z.object({
  size: count.max(2 ** 24),
  options: z.strictObject({ beta: z.number().min(0).max(1).optional(), nStep: nStepSchema.optional() }),
});

/** Keeps the latest transitions in typed arrays, and samples them uniformly. A population shares one across threads. */
export class ReplayBuffer {
  readonly capacity: number;
  /** @internal The power to which priorities are raised. Undefined for uniform sampling. */
  alpha: number | undefined;
  /** @internal The length of multi-step returns. Undefined if the buffer leaves it to the agent. */
  nStep: number | undefined;
  private store: Store | undefined;
  private sampler: Sampler | undefined;
  private readonly random: Random;

  constructor(options: ReplayOptions = {}) {
    const { capacity, seed } = parseOptions('ReplayBuffer', baseSchema, options);
    this.capacity = capacity;
    this.random = stream(seed, 'replay');
  }

  /** How many transitions the buffer holds. */
  get size(): number {
    return this.store ? sizeOf(this.store) : 0;
  }

  /** The memory that the buffer takes when full. Zero until the first transitions show their shape. */
  get bytes(): number {
    return Object.values(this.store ?? {}).reduce<number>(
      (total, part) => total + (ArrayBuffer.isView(part) ? part.byteLength : 0),
      0,
    );
  }

  /** Takes one transition, a list of consecutive ones, one step from `collectTransitions`, or a loaded dataset. */
  add(transitions: Transition | readonly Transition[] | Transitions): void {
    const { transitions: flat, stride } = parseTransitions(transitions);
    const rows = flat.rewards.length;
    const shape = {
      observationSize: flat.observations.length / rows,
      bytes: flat.bytes,
      actionSize: flat.actions.length / rows,
    };
    if (rows > 0) append(this.storeFor(shape), flat, stride);
  }

  /**
   * Samples a batch with replacement, for `agent.learn`. `nStep` defaults to the buffer's, or 1. `beta`, 0.4 by
   * default, is the exponent of a prioritised batch's importance weights.
   */
  sample(size: number, options: { beta?: number; nStep?: number } = {}): ReplayBatch {
    const { beta, nStep = this.nStep ?? 1 } = parseOptions('sample', sampleSchema, { size, options }).options;
    if (beta !== undefined && this.alpha === undefined)
      throw new TypeError('sample: beta applies only to a PrioritizedReplayBuffer');
    if (!this.store || this.size === 0) throw new RangeError('sample: the buffer is empty');
    this.sampler ??= new Sampler(this.store);
    const { batch, draw } = this.sampler.prepare(size, nStep, this.store.maskSize);
    draw(this.random, beta ?? DEFAULT_BETA);
    return batch;
  }

  /** @internal The buffer's store, which is created on first use. Throws if it holds transitions of another shape. */
  storeFor({ observationSize, bytes, actionSize }: RowShape): Store {
    const { capacity, alpha } = this;
    this.store ??= createStore({ capacity, observationSize, bytes, actionSize, alpha }, true);
    const { store } = this;
    if (store.observationSize === observationSize && store.actionSize === actionSize) return store;
    throw new RangeError(
      `The buffer holds observations of ${store.observationSize} numbers and actions of ${store.actionSize}, not of ${observationSize} and ${actionSize}`,
    );
  }

  /** @internal Makes `store` the buffer's own. Call it also after the buffer's store was changed from outside. */
  setStore(store: Store): void {
    updatePrioritySums(store);
    this.store = store;
    this.sampler = undefined;
  }
}

/** A buffer that samples each transition with up to `nStep` rewards of its episode. `nStep` defaults to 3. */
export class MultiStepReplayBuffer extends ReplayBuffer {
  constructor(options: ReplayOptions & { nStep?: number } = {}) {
    const { nStep, ...rest } = parseOptions('MultiStepReplayBuffer', multiStepSchema, options);
    super(rest);
    this.nStep = nStep;
  }
}

/**
 * A buffer that samples in proportion to each transition's last error, to the power `alpha` (0.6). It takes `nStep`
 * too.
 */
export class PrioritizedReplayBuffer extends ReplayBuffer {
  constructor(options: ReplayOptions & { alpha?: number; nStep?: number } = {}) {
    const { alpha, nStep, ...rest } = parseOptions('PrioritizedReplayBuffer', prioritizedSchema, options);
    super(rest);
    this.alpha = alpha;
    this.nStep = nStep;
  }
}

export function isReplayBuffer(value: unknown): value is ReplayBuffer {
  return isRecord(value) && typeof value.storeFor === 'function';
}
