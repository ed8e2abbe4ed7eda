import { copyRow } from '../core/arrays.js';
import { memoryLimit } from '../core/machine.js';
import { platform } from '../core/platform.js';
import { gigabytes } from '../core/text.js';
import { assertBinary, assertInSpace, assertLegal, assertMaskWidth, forEachEmptyMask } from './check.js';
import { assertRows, copyField, type Field, widthOf } from './columns.js';
import type { StepTable } from './step-table.js';
import type { KnownSpaces, LoadContext, OfflineData } from './types.js';

const VALUE_KEYS = [
  'observations',
  'actions',
  'rewards',
  'nextObservations',
  'actionMasks',
  'nextActionMasks',
] as const;
type ValueKey = (typeof VALUE_KEYS)[number];

/** Checks tables and writes them, one after another, straight into the arrays of the result. */
export class TransitionBuilder {
  /** What the values must fit: the environment's spaces, or else those that the data names. */
  readonly spaces: KnownSpaces;
  private size = 0;
  private capacity = 0;
  private readonly widths: Partial<Record<ValueKey, number>> = {};
  private readonly values: Partial<Record<ValueKey, Float32Array>> = {};
  private terminated = new Uint8Array(0);
  private truncated = new Uint8Array(0);
  private yieldedAt = performance.now();

  /**
   * `declaredSpaces` are those that the data itself names. If `expectedRows` is right, the result is allocated once.
   */
  constructor(
    private readonly context: LoadContext,
    private readonly declaredSpaces: KnownSpaces = {},
    private readonly expectedRows = 0,
  ) {
    const { observationSpace, actionSpace } = context.env ?? declaredSpaces;
    this.spaces = { observationSpace, actionSpace };
  }

  async add(table: StepTable): Promise<void> {
    const [{ name, rows }] = table.rewards;
    for (const field of Object.values<Field | undefined>({ ...table })) {
      if (field) assertRows(field, rows, `${name} has ${rows}`);
    }
    if (rows === 0) return;
    this.checkWidths(table);
    this.reserve(this.size + rows);
    for (const key of VALUE_KEYS) {
      const field = table[key];
      if (field) await copyField(field, this.view(key, rows), this.yieldOrAbort);
    }
    this.checkValues(table, rows);
    await this.markEpisodeEnds(table, rows);
    this.fillNextValues(table, rows);
    this.size += table.nextObservations ? rows : this.dropTruncatedRows(rows);
  }

  finish(): OfflineData {
    if (this.size === 0) {
      const reason = this.capacity > 0 ? ': each episode is one row that was cut off, with no next observation' : '';
      throw new RangeError(`it holds no transitions${reason}`);
    }
    const terminated = this.terminated.subarray(0, this.size);
    const truncated = this.truncated.subarray(0, this.size);
    let episodes = 0;
    for (let row = 0; row < this.size; row++) episodes += terminated[row] | truncated[row];
    const view = (key: ValueKey): Float32Array => this.view(key, this.size, 0);
    return {
      size: this.size,
      episodes,
      observations: view('observations'),
      actions: view('actions'),
      rewards: view('rewards'),
      nextObservations: view('nextObservations'),
      terminated,
      truncated,
      ...(this.widths.actionMasks && { actionMasks: view('actionMasks'), nextActionMasks: view('nextActionMasks') }),
      ...this.declaredSpaces,
    };
  }

  /** Reading is synchronous, so this yields to the event loop every 20 ms. Throws if the signal was aborted. */
  private readonly yieldOrAbort = async (): Promise<void> => {
    if (performance.now() - this.yieldedAt > 20) {
      await platform.get().nextTurn();
      this.yieldedAt = performance.now();
    }
    this.context.signal?.throwIfAborted();
  };

  /** `rows` rows of the result. By default they start at the table that is being added. */
  private view(key: ValueKey, rows: number, first = this.size): Float32Array {
    const width = this.widths[key] ?? 0;
    return this.values[key]?.subarray(first * width, (first + rows) * width) ?? new Float32Array(0);
  }

  /** Records each column's width from the first table that has it, and throws if this table's differs. */
  private checkWidths(table: StepTable): void {
    const { widths } = this;
    widths.rewards = 1;
    widths.actions ??= widthOf(table.actions);
    widths.nextObservations = widths.observations ??= widthOf(table.observations);
    if (table.actionMasks) {
      widths.nextActionMasks = widths.actionMasks ??= widthOf(table.actionMasks);
      assertMaskWidth(table.actionMasks[0].name, widthOf(table.actionMasks), this.spaces.actionSpace);
    } else if (table.nextActionMasks) {
      throw new TypeError(`${table.nextActionMasks[0].name} needs actionMasks beside it`);
    }
    for (const [key, field] of Object.entries<Field | undefined>({ ...table })) {
      const wanted = widths[key as ValueKey] ?? 1;
      if (field && widthOf(field) !== wanted) {
        throw new RangeError(`${field[0].name}, row 0: ${widthOf(field)} values, but it must have ${wanted}`);
      }
    }
  }

  private reserve(rows: number): void {
    const capacity = rows > this.capacity ? Math.max(rows, this.expectedRows, 2 * this.capacity) : this.capacity;
    const bytes = capacity * VALUE_KEYS.reduce((total, key) => total + 4 * (this.widths[key] ?? 0), 2);
    const tooLarge = (limit: string) => `its ${capacity} transitions need ${gigabytes(bytes)} of memory, ${limit}`;
    const tooShort = VALUE_KEYS.filter((key) => (this.values[key]?.length ?? 0) < capacity * (this.widths[key] ?? 0));
    if (tooShort.length === 0) return;
    // The operating system overcommits memory: an allocation that is too large succeeds, and using it kills the
    // process.
    const memory = memoryLimit();
    if (bytes > memory) throw new RangeError(tooLarge(`but this machine has ${gigabytes(memory)}`));
    try {
      for (const key of tooShort) {
        const grown = new Float32Array(capacity * (this.widths[key] ?? 0));
        // An episode that has no masks allows every action.
        if (key === 'actionMasks' || key === 'nextActionMasks') grown.fill(1);
        grown.set(this.values[key] ?? []);
        this.values[key] = grown;
      }
      for (const key of ['terminated', 'truncated'] as const) {
        const grown = new Uint8Array(capacity);
        grown.set(this[key]);
        this[key] = grown;
      }
    } catch (cause) {
      throw new RangeError(tooLarge('which could not be allocated'), { cause });
    }
    this.capacity = capacity;
  }

  private checkValues(table: StepTable, rows: number): void {
    const { observationSpace, actionSpace } = this.spaces;
    for (const key of ['observations', 'nextObservations'] as const) {
      const field = table[key];
      if (field && observationSpace) assertInSpace(fieldName(field), this.view(key, rows), observationSpace, false);
    }
    for (const key of ['actionMasks', 'nextActionMasks'] as const) {
      const field = table[key];
      if (field) assertBinary(field[0].name, this.view(key, rows), widthOf(field));
    }
    if (!actionSpace) return;
    const name = fieldName(table.actions);
    // Recorded actions may exceed the bounds that their own dataset states, so only an environment's bounds are
    // checked.
    assertInSpace(name, this.view('actions', rows), actionSpace, this.context.env !== undefined);
    if (table.actionMasks) assertLegal(name, this.view('actions', rows), this.view('actionMasks', rows), actionSpace);
  }

  private async readFlags(field: Field | undefined, rows: number): Promise<Float32Array | undefined> {
    if (!field) return undefined;
    const values = new Float32Array(rows);
    await copyField(field, values, this.yieldOrAbort);
    assertBinary(field[0].name, values, 1);
    return values;
  }

  private async markEpisodeEnds(table: StepTable, rows: number): Promise<void> {
    const terminated = await this.readFlags(table.terminated, rows);
    const truncated = await this.readFlags(table.truncated, rows);
    const dones = await this.readFlags(table.dones, rows);
    const ends = await this.readFlags(table.episodeTerminals, rows);
    for (let row = 0; row < rows; row++) {
      const at = this.size + row;
      const flagged = ends ? ends[row] : terminated?.[row] || truncated?.[row] || dones?.[row];
      const ended = flagged || row === rows - 1 || (table.nextObservations && !this.nextRowContinues(at));
      const isTerminal = terminated ? terminated[row] : dones?.[row] && !truncated?.[row];
      this.terminated[at] = ended && isTerminal ? 1 : 0;
      this.truncated[at] = ended && !isTerminal ? 1 : 0;
    }
  }

  /**
   * Whether the next row's observation is this row's next observation. It is not for shuffled rows or unflagged time
   * limits.
   */
  private nextRowContinues(row: number): boolean {
    const { observations = [], nextObservations = [] } = this.values;
    const width = this.widths.observations ?? 0;
    for (let i = row * width; i < (row + 1) * width; i++) {
      const value = nextObservations[i];
      if (Math.abs(value - observations[i + width]) > 1e-6 * Math.abs(value)) return false;
    }
    return true;
  }

  /** Fills in the next observations and next action masks that the table lacks, from the following rows. */
  private fillNextValues(table: StepTable, rows: number): void {
    const ended = (row: number): number => this.terminated[this.size + row] | this.truncated[this.size + row];
    if (!table.nextObservations) {
      const [from, to] = [this.view('observations', rows), this.view('nextObservations', rows)];
      const width = from.length / rows;
      for (let row = 0; row < rows; row++) copyRow(from, (row + 1 - ended(row)) * width, to, row * width, width);
    }
    const [masks, next] = [this.view('actionMasks', rows), this.view('nextActionMasks', rows)];
    const width = masks.length / rows;
    if (table.nextActionMasks) {
      const [{ name }] = table.nextActionMasks;
      forEachEmptyMask(next, this.spaces.actionSpace, (row, group) => {
        if (!ended(row)) throw new RangeError(`${name}, row ${row}: leaves no legal action, but the episode goes on`);
        group.fill(1);
      });
    } else if (table.actionMasks) {
      for (let row = 0; row < rows; row++) {
        if (ended(row)) next.fill(1, row * width, (row + 1) * width);
        else copyRow(masks, (row + 1) * width, next, row * width, width);
      }
    }
  }

  /**
   * Drops each truncated row, which is useless without its next observation, and marks the row before it as truncated.
   * Returns how many of the `rows` new rows remain.
   */
  private dropTruncatedRows(rows: number): number {
    const { terminated, truncated } = this;
    const last = this.size + rows;
    let kept = this.size;
    for (let start = this.size, row = start; row < last; row++) {
      if (!terminated[row] && !truncated[row]) continue;
      const wasTruncated = truncated[row];
      const end = row + 1 - wasTruncated;
      for (const key of VALUE_KEYS) {
        const width = this.widths[key] ?? 0;
        if (kept < start) this.values[key]?.copyWithin(kept * width, start * width, end * width);
      }
      terminated.copyWithin(kept, start, end);
      truncated.copyWithin(kept, start, end);
      kept += end - start;
      if (end > start) truncated[kept - 1] = wasTruncated;
      start = row + 1;
    }
    return kept - this.size;
  }
}

/** A field's name in errors, without the suffix that names one part of a Dict or Tuple. */
function fieldName(field: Field): string {
  return field.length > 1 ? field[0].name.split('.')[0] : field[0].name;
}
