import { alignedFloats, type DeviceMemory, type Tensor, tf } from '../engine/index.js';

/** Named tables with a row for each token of a cache. Rows that were never written may hold anything. */
export interface CacheRows {
  readonly capacity: number;
  /** The tables, to bind to a pass. `grow` replaces them. */
  readonly arrays: Record<string, Float32Array>;
  /** Whether the device that held the tables has been cleared. */
  readonly isLost: boolean;
  grow(capacity: number, filled: number): void;
  /** Copies the first `count` rows of a pass's outputs into the tables, starting at the row `first`. */
  append(outputs: Record<string, Float32Array>, first: number, count: number): void;
  /** Moves the listed rows, which must be in ascending order, to the front. */
  compact(rows: readonly number[]): void;
  /** Runs a pass with some rows of a table as its input. */
  feed(name: string, rows: readonly number[], input: Float32Array, run: () => void): void;
}

export class HostRows implements CacheRows {
  capacity = 0;
  readonly arrays: Record<string, Float32Array> = {};
  readonly isLost = false;

  constructor(private readonly widths: Record<string, number>) {}

  grow(capacity: number, filled: number): void {
    for (const [name, width] of Object.entries(this.widths)) {
      const larger = alignedFloats(capacity * width);
      larger.set(this.arrays[name]?.subarray(0, filled * width) ?? []);
      this.arrays[name] = larger;
    }
    this.capacity = capacity;
  }

  append(outputs: Record<string, Float32Array>, first: number, count: number): void {
    for (const [name, width] of Object.entries(this.widths))
      this.arrays[name].set(outputs[name].subarray(0, count * width), first * width);
  }

  compact(rows: readonly number[]): void {
    for (const [name, width] of Object.entries(this.widths))
      for (const [place, row] of rows.entries())
        this.arrays[name].copyWithin(place * width, row * width, (row + 1) * width);
  }

  feed(name: string, rows: readonly number[], input: Float32Array, run: () => void): void {
    const width = this.widths[name];
    for (const [place, row] of rows.entries())
      input.set(this.arrays[name].subarray(row * width, (row + 1) * width), place * width);
    run();
  }
}

/**
 * Tables that never leave the device: the arrays are only handles to them. Every change is a gather of a fixed shape.
 */
export class DeviceRows implements CacheRows {
  capacity = 0;
  readonly arrays: Record<string, Float32Array> = {};

  constructor(
    private readonly widths: Record<string, number>,
    private readonly device: DeviceMemory,
  ) {}

  get isLost(): boolean {
    return Object.values(this.arrays).some((array) => !this.device.holds(array));
  }

  grow(capacity: number): void {
    for (const [name, width] of Object.entries(this.widths)) {
      const before = this.arrays[name];
      const added = (capacity - this.capacity) * width;
      this.arrays[name] = new Float32Array(capacity * width);
      this.device.assign(this.arrays[name], (tensorOf) =>
        before ? tf.pad(tensorOf(before), [[0, added]]) : tf.fill([added], 0),
      );
      this.device.release([before]);
    }
    this.capacity = capacity;
  }

  append(outputs: Record<string, Float32Array>, first: number, count: number): void {
    const { capacity } = this;
    const order = Int32Array.from({ length: capacity }, (_, row) =>
      row >= first && row < first + count ? capacity + row - first : row,
    );
    for (const name in this.widths) this.gather(name, [outputs[name]], order, this.arrays[name]);
    this.device.release([order, ...Object.values(outputs)]);
  }

  compact(rows: readonly number[]): void {
    if (rows.length === 0) return;
    const order = new Int32Array(this.capacity);
    order.set(rows);
    for (const name in this.widths) this.gather(name, [], order, this.arrays[name]);
    this.device.release([order]);
  }

  feed(name: string, rows: readonly number[], input: Float32Array, run: () => void): void {
    const order = new Int32Array(input.length / this.widths[name]);
    order.set(rows);
    this.gather(name, [], order, input);
    run();
    this.device.release([order, input]);
  }

  /** Appends `more` to a table, and writes the rows that `order` lists to `to`. */
  private gather(name: string, more: Float32Array[], order: Int32Array, to: Float32Array): void {
    this.device.assign(to, (tensorOf): Tensor => {
      const rows = tf.reshape(tf.concat([this.arrays[name], ...more].map(tensorOf)), [-1, this.widths[name]]);
      return tf.gather(rows, tensorOf(order));
    });
  }
}
