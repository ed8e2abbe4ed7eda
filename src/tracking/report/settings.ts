import { isRecord } from '../../core/options.js';
import { withoutPasswords } from '../../core/text.js';
import type { RunInfo } from '../../training/loop/logger.js';
import { UNLIMITED_STEPS } from '../../training/loop/stopping.js';
import type { Scalar } from './data.js';

// Reports get shared, so only these settings are shown. `initHp` and `mutP` may hold anything, API keys included.
const SHOWN = [
  ...['algo', 'envName', 'size', 'seed', 'device', 'workers', 'numEnvs', 'maxSteps', 'evoSteps', 'target'],
  ...['evaluationInterval', 'evalEpisodes', 'evalSteps', 'evalRows', 'maxReward', 'sumScores'],
  ...['maxSeconds', 'players', 'opponents', 'opponentShare', 'archiveSize'],
  ...['hp', 'search', 'tournament', 'mutation', 'net', 'lora', 'replay', 'rows'],
];
/** The options of a user's own strategy or network may hold secrets, so their strings are left out. */
const MAY_HOLD_SECRETS = /^(tournament\.|mutation\.|net\.(?!activation$))/;
const MAX_DEPTH = 4;

function flatten(name: string, value: unknown, depth: number): [string, Scalar][] {
  if (typeof value === 'number') return [[name, Number.isFinite(value) ? value : String(value)]];
  if (typeof value === 'boolean') return [[name, value]];
  if (typeof value === 'string') return MAY_HOLD_SECRETS.test(name) ? [] : [[name, withoutPasswords(value)]];
  if (!isRecord(value) || depth === MAX_DEPTH) return [];
  if (!Array.isArray(value))
    return Object.entries(value).flatMap(([k, part]) => flatten(`${name}.${k}`, part, depth + 1));
  const items = value.flatMap((item) => flatten(name, item, MAX_DEPTH));
  return items.length > 0 ? [[name, items.map(([, item]) => item).join(', ')]] : [];
}

/** The part of a run's settings that its report shows, by dotted name. */
export function settingsOf(config: RunInfo['config']): Record<string, Scalar> {
  const shown = SHOWN.filter((name) => name !== 'maxSteps' || config.totalSteps !== UNLIMITED_STEPS);
  return Object.fromEntries(shown.flatMap((name) => flatten(name, config[name], 0)));
}
