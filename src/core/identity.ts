const identities = new WeakMap<object, number>();
let known = 0;

/** A number for this very object, for keys of caches. Two pieces of code may have one name. */
export function identify(object: object): number {
  if (!identities.has(object)) identities.set(object, known++);
  return identities.get(object) as number;
}
