import { copyRow } from '../core/arrays.js';
import { parseOptions, seedSchema, z } from '../core/options.js';
import { allInOrder, isPromise, type MaybePromise } from '../core/promise.js';
import { freshSeed, SEED_LIMIT, stream } from '../core/random.js';
import { messageOf, show } from '../core/text.js';
import { assertResetResult, assertStepResult, type Env, type Info } from './env.js';
import { type MaskWriter, maskWriterFor, readValue, writerFor } from './flat.js';
import { FrameStack } from './frame-stack.js';
import { JointEnv } from './joint-env.js';
import { RivalTurns, rivalSpacesOf } from './rivals.js';
import type { HasSpaces } from './space-data.js';
import { maskSize, type Space } from './spaces.js';
import { placedAgentsOf } from './team.js';
import { EveryMoveEnv, type TurnEnv } from './turn-env.js';
import type { EnvRecipe, VectorBatch, VectorEnv } from './vector-env.js';

interface VectorSettings {
  name: string;
  maxEpisodeSteps?: number;
  frameStack?: number;
  options?: unknown;
  recipe?: EnvRecipe;
  duplicate?: VectorEnv['duplicate'];
}

interface SuspendedEpisodes {
  name: string;
  states: unknown[];
  observations: Float32Array;
  actionMasks: Float32Array;
  returns: Float64Array;
  lengths: Float64Array;
}

const resetSchema = z.strictObject({ seed: seedSchema.optional() });

/** Steps `Env` objects that live on this thread. It stays synchronous as long as they do. */
export class LocalVectorEnv implements VectorEnv {
  readonly name: string;
  readonly numEnvs: number;
  readonly observationSpace: Space;
  readonly actionSpace: Space;
  readonly maxEpisodeSteps: number | undefined;
  readonly possibleAgents: readonly string[] | undefined;
  readonly players: number | undefined;
  readonly frames: VectorEnv['frames'];
  readonly options: unknown;
  readonly recipe: EnvRecipe | undefined;
  readonly duplicate: VectorEnv['duplicate'];
  readonly render: VectorEnv['render'];
  onStep: VectorEnv['onStep'];

  private readonly batch: VectorBatch & { infos: (Info | undefined)[] };
  private readonly writeObservation: FrameStack['push'];
  private readonly writeMask: MaskWriter;
  private readonly maskSize: number;
  private readonly returns: Float64Array;
  private readonly lengths: Float64Array;
  /** 1 for each row that is no longer stepped: under `playOnce`, one that has no seed or whose episode has ended. */
  private readonly finished: Uint8Array;
  /**
   * Each row's next seed. A row counts up from its own first seed, so the order in which rows answer changes nothing.
   */
  private readonly seeds: Float64Array;
  private seeded = false;
  private mode: 'unset' | 'autoReset' | 'once' | 'closed' = 'unset';
  private actions: ArrayLike<number> = [];

  constructor(
    private readonly envs: readonly Env[],
    settings: VectorSettings,
  ) {
    const rows = envs.length;
    this.name = settings.name;
    this.maxEpisodeSteps = settings.maxEpisodeSteps;
    this.options = settings.options;
    this.recipe = settings.recipe;
    this.duplicate = settings.duplicate;
    this.render = typeof envs[0].render === 'function' ? envs[0].render.bind(envs[0]) : undefined;
    this.numEnvs = rows;
    const { frameStack = 1 } = settings;
    const single = envs[0].observationSpace;
    const write = writerFor(single, 'observation');
    const stack = frameStack > 1 ? new FrameStack(envs[0], frameStack, write) : undefined;
    this.frames = stack && { count: frameStack, space: single };
    this.observationSpace = stack?.space ?? single;
    this.possibleAgents = placedAgentsOf(envs[0])?.map(({ id }) => id);
    this.players = envs[0] instanceof EveryMoveEnv ? envs[0].game.players : undefined;
    this.actionSpace = envs[0].actionSpace;
    this.writeObservation = stack ? stack.push.bind(stack) : write;
    this.writeMask = maskWriterFor(this.actionSpace, 'info.actionMask');
    this.maskSize = maskSize(this.actionSpace);
    this.returns = new Float64Array(rows);
    this.lengths = new Float64Array(rows);
    this.finished = new Uint8Array(rows);
    this.seeds = new Float64Array(rows);
    this.batch = {
      observations: new Float32Array(rows * this.observationSpace.size),
      actionMasks: new Float32Array(rows * this.maskSize).fill(1),
      rewards: new Float64Array(rows),
      terminated: new Uint8Array(rows),
      truncated: new Uint8Array(rows),
      finalObservations: new Float32Array(rows * this.observationSpace.size),
      finalActionMasks: new Float32Array(rows * this.maskSize),
      episodeReturns: new Float64Array(rows),
      episodeLengths: new Float64Array(rows),
      infos: new Array<Info | undefined>(rows).fill(undefined),
    };
  }

  get current(): VectorBatch | undefined {
    return this.mode === 'autoReset' ? this.batch : undefined;
  }

  reset(options: { seed?: number } = {}): MaybePromise<VectorBatch> {
    const { seed = this.seeded ? undefined : freshSeed() } = parseOptions('reset', resetSchema, options);
    if (seed !== undefined) {
      const random = stream(seed, 'rows');
      for (let row = 0; row < this.numEnvs; row++) this.seeds[row] = random.integer(SEED_LIMIT);
      this.seeded = true;
    }
    return this.start('autoReset', this.numEnvs);
  }

  playOnce(seeds: readonly number[]): MaybePromise<VectorBatch> {
    this.seeds.set(seeds);
    return this.start('once', seeds.length);
  }

  step(actions: ArrayLike<number>): MaybePromise<VectorBatch> {
    if (this.mode === 'closed') throw new Error(`${this.name} is closed`);
    if (this.mode === 'unset') throw new Error(`${this.name}: call reset() before step()`);
    const expected = this.numEnvs * this.actionSpace.size;
    if (actions?.length !== expected) {
      throw new RangeError(
        `${this.name}: step() takes ${expected} numbers for its ${this.numEnvs} rows, got ${show(actions)}`,
      );
    }
    for (let i = 0; i < expected; i++) {
      if (!Number.isFinite(actions[i])) {
        throw new RangeError(
          `${this.name}: step() takes a flat array of finite numbers, got ${show(actions[i])} at ${i}`,
        );
      }
    }
    this.actions = actions;
    const stepped = this.eachRow(this.stepRow);
    return isPromise(stepped) ? stepped.then(() => this.afterStep()) : this.afterStep();
  }

  games(): TurnEnv[] | undefined {
    if (this.mode === 'closed') throw new Error(`${this.name} is closed`);
    const { envs } = this;
    const spaces = rivalSpacesOf(envs[0]);
    if (this.players === undefined && !(spaces && envs[0] instanceof JointEnv)) return undefined;
    // Whoever asks plays on the rows, so the batch no longer describes them.
    this.mode = 'unset';
    return envs.map((env) =>
      env instanceof EveryMoveEnv ? env.game : new RivalTurns(env, (env as JointEnv).ids, spaces as HasSpaces),
    );
  }

  suspend(): SuspendedEpisodes | undefined {
    if (!this.envs[0].getState) return undefined;
    let states: unknown[];
    try {
      states = structuredClone(this.envs.map((env) => env.getState?.()));
    } catch (cause) {
      throw new TypeError(`${this.name}: getState() must return plain data: ${messageOf(cause)}`, { cause });
    }
    return {
      name: this.name,
      states,
      observations: this.batch.observations.slice(),
      actionMasks: this.batch.actionMasks.slice(),
      returns: this.returns.slice(),
      lengths: this.lengths.slice(),
    };
  }

  restore(episodes: unknown): void {
    const saved = episodes as SuspendedEpisodes | undefined;
    if (saved?.name !== this.name || saved.states.length !== this.numEnvs || !this.envs[0].setState) return;
    for (const [row, env] of this.envs.entries()) env.setState?.(structuredClone(saved.states[row]));
    this.batch.observations.set(saved.observations);
    this.batch.actionMasks.set(saved.actionMasks);
    this.returns.set(saved.returns);
    this.lengths.set(saved.lengths);
  }

  async close(): Promise<void> {
    if (this.mode === 'closed') return;
    this.mode = 'closed';
    await allInOrder(this.envs.map(async (env) => env.close?.()));
  }

  private afterStep(): MaybePromise<VectorBatch> {
    const waiting = this.onStep?.(this.batch);
    return waiting === undefined ? this.batch : waiting.then(() => this.batch);
  }

  private start(mode: 'autoReset' | 'once', rows: number): MaybePromise<VectorBatch> {
    if (this.mode === 'closed') throw new Error(`${this.name} is closed`);
    this.mode = mode;
    this.finished.fill(0, 0, rows).fill(1, rows);
    const { rewards, terminated, truncated, episodeReturns, episodeLengths, infos } = this.batch;
    for (const array of [rewards, terminated, truncated, episodeReturns, episodeLengths]) array.fill(0);
    infos.fill(undefined);
    return this.eachRow(this.resetRow);
  }

  /** Runs `work` for each row that has not finished. Async rows run concurrently. */
  private eachRow(work: (row: number) => MaybePromise<void>): MaybePromise<VectorBatch> {
    let pending: Promise<void>[] | undefined;
    try {
      for (let row = 0; row < this.numEnvs; row++) {
        if (this.finished[row]) continue;
        const result = work.call(this, row);
        if (result === undefined) continue;
        pending ??= [];
        pending.push(result);
      }
    } catch (error) {
      this.mode = 'unset';
      if (!pending) throw error;
      pending.push(Promise.reject(error));
    }
    if (!pending) return this.batch;
    return allInOrder(pending).then(
      () => this.batch,
      (error: unknown) => {
        if (this.mode !== 'closed') this.mode = 'unset';
        throw error;
      },
    );
  }

  private resetRow(row: number): MaybePromise<void> {
    const seed = this.seeds[row];
    this.seeds[row] = (seed + 1) % SEED_LIMIT;
    const result = this.envs[row].reset({ seed });
    return isPromise(result) ? result.then((value) => this.storeReset(row, value)) : this.storeReset(row, result);
  }

  private storeReset(row: number, result: unknown): void {
    const { batch } = this;
    try {
      assertResetResult(result);
      this.writeObservation(result.observation, batch.observations, row * this.observationSpace.size, true);
      this.writeMask(result.info?.actionMask, batch.actionMasks, row * this.maskSize);
    } catch (error) {
      throw this.contractError(error, 'at reset');
    }
    if (batch.episodeLengths[row] === 0) batch.infos[row] = result.info;
    this.returns[row] = 0;
    this.lengths[row] = 0;
  }

  private stepRow(row: number): MaybePromise<void> {
    const result = this.envs[row].step(readValue(this.actionSpace, this.actions, row * this.actionSpace.size));
    return isPromise(result) ? result.then((value) => this.storeStep(row, value)) : this.storeStep(row, result);
  }

  private storeStep(row: number, result: unknown): MaybePromise<void> {
    const { batch, maskSize } = this;
    const size = this.observationSpace.size;
    const length = ++this.lengths[row];
    let ended: boolean;
    try {
      assertStepResult(result);
      ended = result.terminated || result.truncated || length === this.maxEpisodeSteps;
      this.writeObservation(result.observation, batch.observations, row * size, false);
      this.writeMask(result.info?.actionMask, batch.actionMasks, row * maskSize, ended);
    } catch (error) {
      throw this.contractError(error, `at step ${length} of an episode`);
    }
    this.returns[row] += result.reward;
    batch.rewards[row] = result.reward;
    batch.terminated[row] = result.terminated ? 1 : 0;
    batch.truncated[row] = ended && !result.terminated ? 1 : 0;
    batch.episodeReturns[row] = this.returns[row];
    batch.episodeLengths[row] = length;
    batch.infos[row] = result.info;
    if (!ended) return undefined;

    // The reset that follows may write to the same info object.
    if (result.info) batch.infos[row] = { ...result.info };
    copyRow(batch.observations, row * size, batch.finalObservations, row * size, size);
    copyRow(batch.actionMasks, row * maskSize, batch.finalActionMasks, row * maskSize, maskSize);
    if (this.mode === 'autoReset') return this.resetRow(row);
    this.finished[row] = 1;
    return undefined;
  }

  private contractError(error: unknown, when: string): Error {
    return new TypeError(`${this.name}, ${when}: ${messageOf(error)}`);
  }
}
