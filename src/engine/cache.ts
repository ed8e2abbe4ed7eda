/** Keeps the values that were asked for most recently. */
export class BoundedCache<V> {
  /** In order of last use. */
  private readonly entries = new Map<string, V>();

  constructor(private readonly capacity: number) {
    if (!Number.isInteger(capacity) || capacity < 1) {
      throw new RangeError(`A cache's capacity must be a positive whole number, not ${capacity}.`);
    }
  }

  get(key: string, make: () => V): V {
    const { entries } = this;
    const value = entries.has(key) ? (entries.get(key) as V) : make();
    entries.delete(key);
    entries.set(key, value);
    if (entries.size > this.capacity) entries.delete(entries.keys().next().value as string);
    return value;
  }
}
