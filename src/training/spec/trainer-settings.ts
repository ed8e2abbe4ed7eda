// From the settings that AgentTrainer is given to those that count, under Finch's keys.
import type { z } from '../../core/options.js';
import { ArgumentText, nest, type Override } from '../../core/overrides.js';
import type { Problems } from '../../core/problems.js';
import { isUnder, translateRllmKey } from './rllm-keys.js';

const unsets = ({ value }: Override): boolean =>
  value === null || (value instanceof ArgumentText && /^(null|none|~|)$/i.test(value.text));

/** Whether a later setting takes the place of an earlier one. */
function replaces(later: Override, { path }: Override): boolean {
  return (path.length === later.path.length || unsets(later)) && isUnder(path, later.path.join('.'));
}

/**
 * The settings whose keys are among `keys`, and the names of rLLM's that have no effect. A refused setting is noted in
 * `problems`, unless a later one replaces it, or it only unsets an earlier one.
 */
export function ownSettings(
  owner: string,
  keys: z.ZodType,
  given: readonly Override[],
  problems: Problems,
): { settings: Override[]; ignored: string[] } {
  const ignored = new Set<string>();
  const settings = given.flatMap((override, at) => {
    try {
      const own = translateRllmKey(owner, override, given);
      if (!own) ignored.add(override.path.join('.'));
      for (const each of own ?? []) nest(each.where ?? owner, keys, [each]);
      return own ?? [];
    } catch (error) {
      const isMoot =
        given.slice(at + 1).some((later) => replaces(later, override)) ||
        (unsets(override) && given.slice(0, at).some((earlier) => replaces(override, earlier)));
      if (!isMoot) problems.add(error);
      return [];
    }
  });
  return { settings, ignored: [...ignored] };
}
