import { isRecord } from '../../core/options.js';
import { withoutPasswords } from '../../core/text.js';
import type { RunInfo } from '../../training/loop/logger.js';
import { UNLIMITED_STEPS } from '../../training/loop/stopping.js';
import { pythonJson } from '../json.js';
import type { Scalar } from './data.js';

// Reports get shared, so only these settings are shown. `initHp` and `mutP` may hold anything, API keys included.
const SHOWN = [
  ...[
    'algo',
    'envName',
    'size',
    'seed',
    'device',
    'workers',
    'numEnvs',
    'totalSteps',
    'maxSteps',
    'evoSteps',
    'target',
  ],
  ...['evaluationInterval', 'evalEpisodes', 'evalSteps', 'evalRows', 'maxReward', 'sumScores'],
  ...['maxSeconds', 'players', 'opponents', 'opponentShare', 'archiveSize', 'curriculum'],
  ...['hp', 'search', 'schedules', 'tournament', 'mutation', 'net', 'lora', 'replay', 'rows'],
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
  const shown = SHOWN.filter((name) => !/^(max|total)Steps$/.test(name) || config.totalSteps !== UNLIMITED_STEPS);
  return Object.fromEntries(shown.flatMap((name) => flatten(name, config[name], 0)));
}

/** Every value within `value`, by dotted name. A list is one value. Unlike `settingsOf`, it may include secrets. */
export function leavesOf(name: string, value: unknown, depth = 0): [string, Scalar][] {
  if (value === undefined || value === null) return [];
  if (typeof value === 'boolean' || Number.isFinite(value)) return [[name, value as Scalar]];
  if (!isRecord(value)) return [[name, String(value)]];
  if (Symbol.iterator in value || depth === MAX_DEPTH) return [[name, pythonJson(value)]];
  return Object.entries(value).flatMap(([key, part]) => leavesOf(name ? `${name}.${key}` : key, part, depth + 1));
}

export const HIDDEN_VALUE = '(not shown)';
const SECRET = /key|token|secret|passw|auth|credential/i;
const MAX_OPTION_LENGTH = 40;

/** What a page shows of one of the user's own options: no text that looks secret, and of a path only its end. */
export function shownOption(name: string, value: Scalar | undefined): Scalar | undefined {
  if (typeof value !== 'string') return value;
  if (SECRET.test(name) || SECRET.test(value)) return HIDDEN_VALUE;
  const text = withoutPasswords(value).replace(/^(?:\/|[A-Z]:\\).*[/\\]/i, '');
  return text.length > MAX_OPTION_LENGTH ? `${text.slice(0, MAX_OPTION_LENGTH)}…` : text;
}
