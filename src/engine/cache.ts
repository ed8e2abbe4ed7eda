/** A cache that evicts the least recently used entry when it is full. */
export class BoundedCache<V> {
  /** The entries, from the least recently used to the most. */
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
