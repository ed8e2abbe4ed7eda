import { memoryLimit } from '../core/machine.js';
import { platform } from '../core/platform.js';
import { gigabytes } from '../core/text.js';
import { copyRow } from '../env/flat.js';
import { assertBinary, assertInSpace, assertLegal, assertMaskWidth, forEachEmptyMask } from './check.js';
import { assertRows, copyField, type Field, widthOf } from './columns.js';
import type { KnownSpaces, LoadContext, OfflineData } from './types.js';

/** Consecutive steps, as every format is brought to. The last row ends an episode, whatever its flags say. */
export interface Table {
  observations: Field;
  actions: Field;
  rewards: Field;
  nextObservations?: Field;
  actionMasks?: Field;
  nextActionMasks?: Field;
  terminated?: Field;
  truncated?: Field;
  /** Ends of either kind. */
  dones?: Field;
  /** Overrules the other flags on where episodes end. */
  episodeTerminals?: Field;
}

const VALUES = ['observations', 'actions', 'rewards', 'nextObservations', 'actionMasks', 'nextActionMasks'] as const;
type ValueKey = (typeof VALUES)[number];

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
  private pausedAt = performance.now();

  /** With the right `expectedRows`, the result is allocated once. */
  constructor(
    private readonly context: LoadContext,
    private readonly named: KnownSpaces = {},
    private readonly expectedRows = 0,
  ) {
    const { observationSpace, actionSpace } = context.env ?? named;
    this.spaces = { observationSpace, actionSpace };
  }

  async add(table: Table): Promise<void> {
    const [{ name, rows }] = table.rewards;
    for (const field of Object.values<Field | undefined>({ ...table })) {
      if (field) assertRows(field, rows, `${name} has ${rows}`);
    }
    if (rows === 0) return;
    this.takeWidths(table);
    this.reserve(this.size + rows);
    for (const key of VALUES) {
      const field = table[key];
      if (field) await copyField(field, this.view(key, rows), this.pause);
    }
    this.checkValues(table, rows);
    await this.markEnds(table, rows);
    this.linkSuccessors(table, rows);
    this.size += table.nextObservations ? rows : this.dropUnfinished(rows);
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
      ...this.named,
    };
  }

  /** Lets timers and signals through, as reading itself is synchronous. */
  private readonly pause = async (): Promise<void> => {
    if (performance.now() - this.pausedAt > 20) {
      await platform.get().nextTurn();
      this.pausedAt = performance.now();
    }
    this.context.signal?.throwIfAborted();
  };

  private view(key: ValueKey, rows: number, first = this.size): Float32Array {
    const width = this.widths[key] ?? 0;
    return this.values[key]?.subarray(first * width, (first + rows) * width) ?? new Float32Array(0);
  }

  private takeWidths(table: Table): void {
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
    const bytes = capacity * VALUES.reduce((total, key) => total + 4 * (this.widths[key] ?? 0), 2);
    const tooLarge = (limit: string) => `its ${capacity} transitions need ${gigabytes(bytes)} of memory, ${limit}`;
    const lacking = VALUES.filter((key) => (this.values[key]?.length ?? 0) < capacity * (this.widths[key] ?? 0));
    if (lacking.length === 0) return;
    // The system grants more than it has, and kills the process when that is used.
    const memory = memoryLimit();
    if (bytes > memory) throw new RangeError(tooLarge(`but this machine has ${gigabytes(memory)}`));
    try {
      for (const key of lacking) {
        const grown = new Float32Array(capacity * (this.widths[key] ?? 0));
        // Episodes without masks allow everything.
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

  private checkValues(table: Table, rows: number): void {
    const { observationSpace, actionSpace } = this.spaces;
    for (const key of ['observations', 'nextObservations'] as const) {
      const field = table[key];
      if (field && observationSpace) assertInSpace(commonName(field), this.view(key, rows), observationSpace, false);
    }
    for (const key of ['actionMasks', 'nextActionMasks'] as const) {
      const field = table[key];
      if (field) assertBinary(field[0].name, this.view(key, rows), widthOf(field));
    }
    if (!actionSpace) return;
    const name = commonName(table.actions);
    // Recorded actions may overshoot the bounds that their own dataset states. Only an environment holds them to any.
    assertInSpace(name, this.view('actions', rows), actionSpace, this.context.env !== undefined);
    if (table.actionMasks) assertLegal(name, this.view('actions', rows), this.view('actionMasks', rows), actionSpace);
  }

  private async flags(field: Field | undefined, rows: number): Promise<Float32Array | undefined> {
    if (!field) return undefined;
    const values = new Float32Array(rows);
    await copyField(field, values, this.pause);
    assertBinary(field[0].name, values, 1);
    return values;
  }

  private async markEnds(table: Table, rows: number): Promise<void> {
    const terminated = await this.flags(table.terminated, rows);
    const truncated = await this.flags(table.truncated, rows);
    const dones = await this.flags(table.dones, rows);
    const ends = await this.flags(table.episodeTerminals, rows);
    for (let row = 0; row < rows; row++) {
      const at = this.size + row;
      const flagged = ends ? ends[row] : terminated?.[row] || truncated?.[row] || dones?.[row];
      const ended = flagged || row === rows - 1 || (table.nextObservations && !this.continues(at));
      const final = terminated ? terminated[row] : dones?.[row] && !truncated?.[row];
      this.terminated[at] = ended && final ? 1 : 0;
      this.truncated[at] = ended && !final ? 1 : 0;
    }
  }

  /** Whether the following row starts where this one ends. Shuffled rows and unflagged time limits don't. */
  private continues(row: number): boolean {
    const { observations = [], nextObservations = [] } = this.values;
    const width = this.widths.observations ?? 0;
    for (let i = row * width; i < (row + 1) * width; i++) {
      const value = nextObservations[i];
      if (Math.abs(value - observations[i + width]) > 1e-6 * Math.abs(value)) return false;
    }
    return true;
  }

  /** Fills in what follows each row, where the table does not say. */
  private linkSuccessors(table: Table, rows: number): void {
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
      forEachEmptyMask(next, this.spaces.actionSpace, (row, stretch) => {
        if (!ended(row)) throw new RangeError(`${name}, row ${row}: leaves no legal action, but the episode goes on`);
        stretch.fill(1);
      });
    } else if (table.actionMasks) {
      for (let row = 0; row < rows; row++) {
        if (ended(row)) next.fill(1, row * width, (row + 1) * width);
        else copyRow(masks, (row + 1) * width, next, row * width, width);
      }
    }
  }

  /** A truncated row can't be learned from without its successor, so the row before becomes the cut. Returns the rest. */
  private dropUnfinished(rows: number): number {
    const { terminated, truncated } = this;
    const last = this.size + rows;
    let kept = this.size;
    for (let start = this.size, row = start; row < last; row++) {
      if (!terminated[row] && !truncated[row]) continue;
      const wasCut = truncated[row];
      const end = row + 1 - wasCut;
      for (const key of VALUES) {
        const width = this.widths[key] ?? 0;
        if (kept < start) this.values[key]?.copyWithin(kept * width, start * width, end * width);
      }
      terminated.copyWithin(kept, start, end);
      truncated.copyWithin(kept, start, end);
      kept += end - start;
      if (end > start) truncated[kept - 1] = wasCut;
      start = row + 1;
    }
    return kept - this.size;
  }
}

/** The key of a field, without the name of a part. */
function commonName(field: Field): string {
  return field.length > 1 ? field[0].name.split('.')[0] : field[0].name;
}
