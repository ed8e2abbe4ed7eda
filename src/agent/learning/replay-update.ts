import { assertColumn } from '../../buffers/columns.js';
import type { ReplayBatch } from '../../buffers/sampler.js';
import { isRecord } from '../../core/options.js';
import { show } from '../../core/text.js';
import { warnOnce } from '../../core/warn.js';
import { assertInSpace } from '../../data/check.js';
import { maskSize } from '../../env/spaces.js';
import { ActionScale } from '../acting/action-scale.js';
import { networksNamed } from '../algorithm/definition.js';
import { addReplayedRewards, rewardScale } from '../member/normalizers.js';
import { assertFiniteWeights, DivergenceError, type ReplayState, replayStateOf } from '../member/state.js';
import { teamReplayBatch } from '../tracing/team.js';
import type { Tracer } from '../tracing/tracer.js';
import type { Learner, MemberProgram } from './learner.js';
import { updateRunner } from './updates.js';

/** Declares the inputs of a replay batch, and returns the `batch` that a loss gets. */
export function traceReplayBatch(tracer: Tracer, rows: number): unknown {
  const { team } = tracer.structure;
  if (team) return teamReplayBatch(tracer, rows, team);
  return {
    observation: tracer.observation('observation', rows),
    actionMask: tracer.actionMask('actionMask', rows),
    action: tracer.data('action', [rows, tracer.structure.actionSpace.size]),
    reward: tracer.data('reward', [rows]),
    discount: tracer.data('discount', [rows]),
    nextObservation: tracer.observation('nextObservation', rows),
    nextActionMask: tracer.actionMask('nextActionMask', rows),
    weight: tracer.data('weight', [rows]),
  };
}

/** The part of an update that belongs to one loss. */
interface LossUpdate {
  /** The loss runs once in this many updates. */
  every: number;
  update: MemberProgram;
  runUpdate(): void;
  /** Each input of the update, and the column that fills it. */
  inputs: [Float32Array, Float32Array][];
  moveTargets: MemberProgram | undefined;
}

/** Runs updates from one batch object, which the caller refills between them. An update allocates nothing. */
export class ReplayUpdater {
  /** The values that the losses logged last. */
  readonly metrics: Record<string, number> = {};
  private readonly losses: LossUpdate[];
  private readonly scale: ActionScale;
  private readonly counters: ReplayState;
  private readonly columns: Record<string, Float32Array>;
  private readonly action: Float32Array;
  private readonly reward: Float32Array;
  private readonly discount: Float32Array;
  private readonly priority: Float32Array | undefined;

  constructor(
    private readonly learner: Learner,
    private readonly batch: ReplayBatch,
  ) {
    const { size } = batch;
    const { definition, state } = learner;
    this.scale = new ActionScale(learner.actionSpace);
    this.counters = replayStateOf(state);
    this.action = new Float32Array(batch.actions.length);
    this.reward = new Float32Array(size);
    this.discount = new Float32Array(size);
    const masks = (given: Float32Array): Float32Array =>
      given.length > 0 ? given : new Float32Array(size * maskSize(learner.actionSpace)).fill(1);
    this.columns = {
      ...{ action: this.action, reward: this.reward, discount: this.discount, weight: batch.weights },
      ...{ observation: batch.observations, nextObservation: batch.nextObservations },
      ...{ actionMask: masks(batch.actionMasks), nextActionMask: masks(batch.nextActionMasks) },
    };
    this.losses = Object.entries(definition.losses).map(([name, { every, trains, moves = trains }]) => {
      const update = learner.updateProgram(`update ${name} ${size}`, (tracer) =>
        tracer.update(name, traceReplayBatch(tracer, size)),
      );
      const moved = networksNamed(moves, state.networks).filter((network) => state.networks[network].target);
      return {
        every: every === undefined ? 1 : learner.numericHp(every),
        update,
        runUpdate: updateRunner(learner, update, this.metrics),
        inputs: Object.entries(update.data).map(([key, input]) => [input as Float32Array, this.columns[key]]),
        moveTargets:
          moved.length > 0
            ? learner.updateProgram(`targets ${moved}`, (tracer) => tracer.moveTargets(moved))
            : undefined,
      };
    });
    this.priority = this.losses.find(
      ({ update, every }) => every === 1 && update.outputs.priority,
    )?.update.outputs.priority;
    if (batch.setPriorities && this.priority?.length !== size) {
      throw new TypeError(
        `Prioritised replay needs a loss of ${definition.name} to return "priority", one per row, on every update`,
      );
    }
  }

  /** Runs one update. On a device, `metrics` and the batch's priorities change only in `learner.sync`. */
  update(): void {
    const { learner } = this;
    // The normaliser follows the data that the member learns from: the whole population's experience, not only its own.
    learner.observe(this.batch.observations);
    this.prepare();
    const count = ++this.counters.updates;
    for (const { every, runUpdate, inputs, moveTargets } of this.losses) {
      if (count % every !== 0) continue;
      for (const [input, column] of inputs) input.set(column);
      runUpdate();
      moveTargets?.run();
    }
    learner.onSync(this.updatePriorities);
  }

  // An arrow function, so that passing it to `onSync` allocates nothing.
  private readonly updatePriorities = (): void => {
    const { learner, batch, priority } = this;
    if (!priority || !batch.setPriorities) return;
    const floor = learner.numericHp('priorEps');
    for (let row = 0; row < priority.length; row++) {
      if (!Number.isFinite(priority[row])) throw new DivergenceError(`its loss gave the priority ${priority[row]}`);
      priority[row] = Math.abs(priority[row]) + floor;
    }
    batch.setPriorities(priority);
  };

  /**
   * Fills and returns the columns that the losses read, with actions in the policy's units, and rewards summed with
   * this member's discount.
   */
  prepare(): Readonly<Record<string, Float32Array>> {
    this.scale.toPolicy(this.batch.actions, this.action);
    const { rewards, lengths, terminated, nStep, size } = this.batch;
    const { rewardStats } = this.learner;
    const gamma = this.learner.numericHp('gamma');
    if (rewardStats) addReplayedRewards(rewardStats, rewards, nStep);
    const scale = rewardScale(rewardStats);
    for (let row = 0; row < size; row++) {
      let total = 0;
      let discount = 1;
      for (let step = 0; step < lengths[row]; step++, discount *= gamma)
        total += discount * rewards[row * nStep + step];
      this.reward[row] = total / scale;
      this.discount[row] = terminated[row] ? 0 : discount;
    }
    return this.columns;
  }
}

function assertBatch(value: unknown, { observationSpace, actionSpace }: Learner): asserts value is ReplayBatch {
  if (
    !isRecord(value) ||
    !Number.isInteger(value.size) ||
    !Number.isInteger(value.nStep) ||
    !((value.size as number) > 0)
  ) {
    throw new TypeError(`Expected a batch, such as memory.sample(n) gives, got ${show(value)}`);
  }
  const { size, nStep, actionMasks, actions, lengths } = value as unknown as ReplayBatch;
  const masks = actionMasks?.length ? maskSize(actionSpace) : 0;
  const widths = {
    ...{ observations: observationSpace.size, nextObservations: observationSpace.size, actions: actionSpace.size },
    ...{ rewards: nStep, lengths: 1, weights: 1, actionMasks: masks, nextActionMasks: masks },
  };
  for (const [key, width] of Object.entries(widths))
    assertColumn(`batch.${key}`, value[key], Float32Array, size * width);
  assertColumn('batch.terminated', value.terminated, Uint8Array, size);
  if (lengths.some((length) => length < 1 || length > nStep))
    throw new RangeError(`batch.lengths must be from 1 to nStep, ${nStep}`);
  assertInSpace('batch.actions', actions, actionSpace, false);
}

/** One update from a batch that the user sampled. Returns the logged values of the losses that ran. */
export async function learnOffPolicy(learner: Learner, batch: unknown): Promise<Record<string, number>> {
  assertBatch(batch, learner);
  const nStep = learner.numericHp('nStep');
  if (nStep > 1 && batch.nStep !== nStep) {
    warnOnce(
      `hp.nStep is ${nStep}, but the batch has ${batch.nStep}-step returns. Sample with memory.sample(n, { nStep: agent.hp.nStep })`,
    );
  }
  const updater = new ReplayUpdater(learner, batch);
  updater.update();
  const reading = learner.sync();
  if (reading) await reading;
  assertFiniteWeights(learner.state);
  if (learner.definition.kind === 'offline') learner.state.steps++;
  learner.diagnose(updater.metrics);
  return updater.metrics;
}
