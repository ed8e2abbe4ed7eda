import { isRecord } from '../../core/options.js';
import { withoutPasswords } from '../../core/text.js';
import type { RunInfo } from '../logger.js';
import type { Trait } from './data.js';

// A report gets passed around, so it lists what it shows. `initHp` and `mutP` may hold anything, API keys included.
const SHOWN = [
  ...['algo', 'envName', 'size', 'seed', 'device', 'workers', 'numEnvs', 'maxSteps', 'evoSteps', 'target'],
  ...['evaluationInterval', 'evalEpisodes', 'evalSteps', 'evalRows', 'maxReward', 'sumScores'],
  ...['hp', 'search', 'tournament', 'mutation', 'net', 'lora', 'replay', 'rows'],
];
/** So may the options of a user's own strategy or network. */
const MAY_HOLD_SECRETS = /^(tournament\.|mutation\.|net\.(?!activation$))/;
const MAX_DEPTH = 4;

function flat(name: string, value: unknown, depth: number): [string, Trait][] {
  if (typeof value === 'number') return [[name, Number.isFinite(value) ? value : String(value)]];
  if (typeof value === 'boolean') return [[name, value]];
  if (typeof value === 'string') return MAY_HOLD_SECRETS.test(name) ? [] : [[name, withoutPasswords(value)]];
  if (!isRecord(value) || depth === MAX_DEPTH) return [];
  if (!Array.isArray(value)) return Object.entries(value).flatMap(([k, part]) => flat(`${name}.${k}`, part, depth + 1));
  const items = value.flatMap((item) => flat(name, item, MAX_DEPTH));
  return items.length > 0 ? [[name, items.map(([, item]) => item).join(', ')]] : [];
}

/** The part of a run's settings that its report shows, by dotted name. */
export function settingsOf(config: RunInfo['config']): Record<string, Trait> {
  return Object.fromEntries(SHOWN.flatMap((name) => flat(name, config[name], 0)));
}
