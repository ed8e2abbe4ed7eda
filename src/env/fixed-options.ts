// A worker gets a copy of an environment's options, so the calling thread must not see later changes to them either.
import { deepEqual } from '../core/equal.js';
import { warn } from '../core/warn.js';
import { copiesOf, usingEnv } from './build-env.js';
import type { VectorEnv } from './vector-env.js';

/** Options that contain themselves, or that can no longer be copied, can't be compared and count as unchanged. */
function hasChanged(options: unknown, snapshot: unknown): boolean {
  try {
    return !deepEqual(structuredClone(options), snapshot);
  } catch {
    return false;
  }
}

/**
 * Like `usingEnv`, but the copies of an environment that workers can build get its options as they are now. Warns
 * afterwards if the user's object has changed.
 */
export function usingFixedEnv<T>(owner: string, given: unknown, use: (env: VectorEnv) => Promise<T>): Promise<T> {
  return usingEnv(owner, given, async (env) => {
    if (!env.recipe) return use(env);
    const [recipe, options] = [structuredClone(env.recipe), structuredClone(env.options)];
    const fixed = { recipe: { value: recipe }, options: { value: options }, duplicate: { value: copiesOf(recipe) } };
    try {
      return await use(Object.create(env, fixed));
    } finally {
      if (hasChanged(env.options, options))
        warn(`${owner}: changing the options of ${env.name} during the run had no effect. Use curriculum`);
    }
  });
}
