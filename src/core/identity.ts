const identities = new WeakMap<object, number>();
let nextId = 0;

/** A number that is unique to an object, for cache keys. A name would not do, as two functions may share one. */
export function identify(object: object): number {
  if (!identities.has(object)) identities.set(object, nextId++);
  return identities.get(object) as number;
}
