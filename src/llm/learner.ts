import type { LlmDefinition } from '../agent/algorithm/llm-definition.js';
import { Means } from '../agent/learning/updates.js';
import type { BaseState } from '../agent/member/member.js';
import { allFinite, DivergenceError } from '../agent/member/state.js';
import { Random } from '../core/random.js';
import type { Device } from '../engine/index.js';
import { advanceAdam, traceAdam } from '../nn/adam.js';
import { Decoder, type Generated, type GenerationRequest } from './decoder.js';
import { byGroup, type Example, examplesOf, type Scorer, sequencesOf, type Turn } from './examples.js';
import { gradientOf } from './gradient.js';
import { microBatchTokens } from './limits.js';
import type { Adapter, Lora } from './lora.js';
import { isScheduled, learningRateAt } from './lr-schedule.js';
import type { ModelData } from './model/data.js';
import type { Runtime } from './runtime.js';
import { scoreTokens } from './scoring.js';

/**
 * An adapter's weights and Adam's state. Learning replaces the arrays and never writes to them, so copies of a member
 * share them.
 */
export interface AdapterState {
  readonly weights: Float32Array;
  readonly m: Float32Array;
  readonly v: Float32Array;
  readonly updates: number;
  /** The LoRA factors that training started from, where they are the reference policy. */
  readonly reference?: Float32Array;
}

/** The whole state of a language-model member, as plain data. */
export interface LlmState extends BaseState {
  model: Pick<ModelData, 'name' | 'fingerprint'>;
  lora: Lora;
  adapter: AdapterState;
}

/** @internal What a gym can ask of a member, which may be on another thread. */
export interface Policy {
  generate(request: GenerationRequest): Promise<Generated>;
  /** Like `generate`, by the reference policy. */
  generateReference(request: GenerationRequest): Promise<Generated>;
  /** The log-probabilities of each completion's tokens, at temperature 1. Without the adapter, the reference's. */
  logProbs(request: { groups: Turn[][]; withAdapter: boolean }): Promise<number[][]>;
}

/** Adam's ε, at PyTorch's default. An adapter's gradients are too small for the larger ε that suits classic RL. */
const ADAM_EPSILON = 1e-8;

const ADAPTER_ARRAYS = ['weights', 'm', 'v'] as const;

function assertFinite({ weights }: AdapterState): void {
  if (!allFinite(weights)) throw new DivergenceError('the weights of its adapter are not finite');
}

/** Shuffles examples into minibatches. Groups stay together where they can, so that they still share their prompts. */
function minibatches(examples: Example[], size: number, random: Random): Example[][] {
  if (size >= examples.length) return [examples];
  const groups = byGroup(examples);
  random.shuffle(groups);
  for (const group of groups) random.shuffle(group);
  const rest = groups.flat();
  return Array.from({ length: Math.ceil(rest.length / size) }, () => rest.splice(0, size));
}

/** @internal Runs an algorithm on one member's state, which it updates in place. */
export class LlmLearner implements Policy {
  private learning: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly runtime: Runtime,
    private readonly definition: LlmDefinition,
    readonly state: LlmState,
  ) {}

  get adapter(): Adapter {
    return { lora: this.state.lora, weights: this.state.adapter.weights };
  }

  /** The reference policy's adapter. Undefined where that policy is the base model. */
  private get reference(): Adapter | undefined {
    const { lora, adapter } = this.state;
    return adapter.reference && { lora, weights: adapter.reference };
  }

  private get microBatchTokens(): number {
    return microBatchTokens(this.runtime.model, this.state, this.runtime.device.memoryBytes);
  }

  generate(request: GenerationRequest): Promise<Generated> {
    return Decoder.of(this.runtime, this.adapter).generate(request);
  }

  generateReference(request: GenerationRequest): Promise<Generated> {
    return Decoder.of(this.runtime, this.reference).generate(request);
  }

  async logProbs({ groups, withAdapter }: Parameters<Policy['logProbs']>[0]): Promise<number[][]> {
    const sequences = groups.map((turns) => turns.flatMap((turn) => sequencesOf([turn])));
    return (await this.scorer(1)(sequences, withAdapter)).map(({ logProbs }) => logProbs);
  }

  /**
   * Runs one training iteration. If that fails, the state stays as it was. Overlapping calls run one after the other.
   * `finalStep` is the member's count of steps at the end of its run.
   */
  learn(batch: unknown, device: Device = 'cpu', finalStep?: number): Promise<Record<string, number>> {
    const result = this.learning.then(() => this.onDevice(device, (learner) => learner.iterate(batch, finalStep)));
    this.learning = result.catch(() => undefined);
    return result;
  }

  /**
   * Runs `work` with a learner that holds the member on a device, and adopts that learner's state if `work` succeeds.
   */
  onDevice<T>(device: Device, work: (learner: LlmLearner) => Promise<T>): Promise<T> {
    if (device === 'cpu') return work(this);
    return this.runtime.on(device, async (runtime) => {
      const state = { ...this.state };
      const before = state.adapter;
      const result = await work(new LlmLearner(runtime, this.definition, state));
      if (state.adapter === before) return result;
      await runtime.device.sync(ADAPTER_ARRAYS.map((name) => state.adapter[name]));
      assertFinite(state.adapter);
      Object.assign(this.state, state);
      return result;
    });
  }

  examples(batch: unknown): ReturnType<typeof examplesOf> {
    const { hp } = this.state;
    return examplesOf(
      this.definition,
      hp,
      this.runtime.model.config,
      batch,
      this.scorer((hp.temperature as number | undefined) ?? 1),
    );
  }

  private async iterate(batch: unknown, finalStep: number | undefined): Promise<Record<string, number>> {
    const { runtime, definition, state } = this;
    const { hp, lora } = state;
    const learningRate = learningRateAt(hp, state.steps, finalStep);
    const { examples, metrics } = await this.examples(batch);
    const random = new Random(state.random);
    const { device } = runtime;
    const { length: width } = state.adapter.weights;
    const [weights, m, v] = ADAPTER_ARRAYS.map(() => new Float32Array(width));
    const adapter = { ...state.adapter, weights, m, v };
    device.copyRows(
      ADAPTER_ARRAYS.map((name) => ({ to: adapter[name], from: state.adapter[name], width })),
      [0],
      0,
    );
    const means = new Means();
    for (let epoch = 0; epoch < (hp.updateEpochs as number); epoch++) {
      for (const minibatch of minibatches(examples, hp.batchSize as number, random)) {
        const { gradient, metrics: logged } = await gradientOf(
          runtime,
          definition,
          hp,
          { lora, weights },
          minibatch,
          this.microBatchTokens,
        );
        const norm = this.adamStep(adapter, gradient, learningRate);
        device.release([gradient]);
        runtime.onSync(() => {
          if (!Number.isFinite(logged.loss)) throw new DivergenceError(`its loss is ${logged.loss}`);
          means.addAll({ ...logged, gradNorm: norm[0] });
        });
      }
    }
    await runtime.sync();
    // On a GPU the array is still zeros, and `onDevice` checks the weights when it reads them back.
    assertFinite(adapter);
    device.release(ADAPTER_ARRAYS.map((name) => state.adapter[name]));
    Object.assign(state, { adapter, random: random.getState(), steps: state.steps + 1 });
    return { ...means.values, ...metrics, ...(isScheduled(hp) && { learningRate }) };
  }

  /** Takes one step of AdamW, in place. Returns the array that receives the gradient's norm before clipping. */
  private adamStep(adapter: AdapterState, gradient: Float32Array, learningRate: number): ArrayLike<number> {
    const weightDecay = this.state.hp.weightDecay as number;
    const { inputs, outputs, run } = this.runtime.bind(
      `adam ${gradient.length} ${weightDecay > 0}`,
      (operands) => {
        const [lr, maxNorm] = ['lr', 'maxNorm'].map((name) => operands.input(name, []));
        return {
          norm: traceAdam(operands, 'adapter', [operands.input('gradient', [gradient.length])], lr, maxNorm, {
            epsilon: ADAM_EPSILON,
            weightDecay: weightDecay > 0 ? operands.input('weightDecay', []) : undefined,
          }),
        };
      },
      { gradient, 'weights/adapter': adapter.weights, 'm/adapter': adapter.m, 'v/adapter': adapter.v },
    );
    inputs.lr[0] = learningRate;
    inputs.weightDecay?.fill(weightDecay);
    inputs.maxNorm[0] = this.state.hp.maxGradNorm as number;
    advanceAdam(adapter, inputs['correction1/adapter'] as Float32Array, inputs['correction2/adapter'] as Float32Array);
    run();
    return outputs.norm;
  }

  private scorer(temperature: number): Scorer {
    const settings = { temperature, maxTokens: this.microBatchTokens };
    return (groups, withAdapter) =>
      scoreTokens(this.runtime, withAdapter ? this.adapter : this.reference, groups, settings);
  }
}
