// Seconds until PPO solves Acrobot, for Finch, AgileRL and Stable-Baselines3 with Optuna: `npm run bench:wall-time`.
//
// Each sample is a fresh process with two cores, timed from its first agent to its confirmed score. A seed gives all
// three the same ranges and first hyperparameters. Every side scores on 8 episodes after each 10,000 steps, and must
// confirm the threshold on 64 more. Networks are 64×64 with tanh, and nothing is normalised, as AgileRL can't.
import { parseArgs } from 'node:util';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { wholeNumber } from '../arguments.js';
import { describeMachine } from '../machine.js';
import { formatNumber, markdownTable } from '../report.js';
import type { Side } from '../rows.js';
import { takeSample } from '../sampler.js';
import { EVOLUTION_SETTINGS, PPO_SETTINGS } from '../settings.js';
import { Attempt } from './attempt.js';
import { SIZE } from './methods.js';
import { studyOf } from './optuna.js';
import { bootstrap, interquartileMean } from './statistics.js';
import { formatEstimate } from './tables.js';
import { INTERVAL, NUM_ENVS, TIMED_TASK } from './tasks.js';

const { values } = parseArgs({
  options: { seeds: { type: 'string', default: '10' }, limit: { type: 'string', default: '120' } },
});
const seeds = wholeNumber('seeds', values.seeds);
/** A side that has not finished after this many seconds counts as having taken that long. */
const limit = wholeNumber('limit', values.limit);

const SIDES: Omit<Side, 'settings'>[] = [
  { label: 'Finch, evolution', runtime: 'node', module: 'solve', call: 'solve' },
  { label: 'AgileRL, evolution', runtime: 'python', module: 'solve_peers', call: 'agilerl_evolution' },
  { label: 'Stable-Baselines3 with Optuna', runtime: 'python', module: 'solve_peers', call: 'sb3_with_optuna' },
];

const python = pythonEnv('bench');
const machine = describeMachine(python);
const samples = SIDES.map((): number[] => []);
for (let seed = 1; seed <= seeds; seed++) {
  const attempt = await Attempt.open(TIMED_TASK, seed);
  const settings = {
    ...EVOLUTION_SETTINGS,
    ...studyOf(attempt),
    env: TIMED_TASK.env,
    threshold: TIMED_TASK.threshold,
    hidden: PPO_SETTINGS.hidden,
    hp: attempt.defaults()[0].hp,
    netLimits: { minWidth: 16, maxWidth: 256, minLayers: 1, maxLayers: 4 },
    mutation: { ...EVOLUTION_SETTINGS.mutation, newLayer: 0.2 },
    size: SIZE,
    numEnvs: NUM_ENVS,
    evoSteps: INTERVAL,
    limit,
  };
  await attempt.close();
  for (const [i, side] of SIDES.entries()) {
    const seconds = takeSample({ ...side, settings }, { cores: 2, seed, python, pinnable: machine.pinnable });
    samples[i].push(Math.min(seconds, limit));
    console.error(`Seed ${seed}  ${side.label}: ${formatNumber(seconds)} s`);
  }
}

const lines = SIDES.map(({ label }, i) => [
  label,
  `${samples[i].filter((seconds) => seconds < limit).length} of ${seeds}`,
  formatEstimate(bootstrap(samples[i], interquartileMean)),
]);
console.log(markdownTable(['PPO on Acrobot-v1', `Solved in ${limit} s`, 'Seconds'], lines));
console.log(`\nInterquartile mean, with its 95% interval. ${machine.cpu}, ${machine.cores} cores, ${machine.system}.`);
