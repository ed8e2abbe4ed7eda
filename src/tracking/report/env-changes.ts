import type { GenerationRecord } from '../../evolution/strategy.js';
import type { EnvChange } from './data.js';
import { leavesOf, shownOption } from './settings.js';

const MAX_CHANGES = 12;

/** The environment's options that differ from the generation before. At a run's first change, that is all of them. */
export function envChangesOf(record: GenerationRecord, before: GenerationRecord | undefined): EnvChange[] {
  const [now, earlier] = [record, before].map((each) => new Map(leavesOf('', each?.envOptions ?? {})));
  return [...new Set([...now.keys(), ...earlier.keys()])]
    .filter((name) => now.get(name) !== earlier.get(name))
    .slice(0, MAX_CHANGES)
    .map((name) => ({ name, from: shownOption(name, earlier.get(name)), to: shownOption(name, now.get(name)) }));
}
