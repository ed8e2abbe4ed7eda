// The two stages of training: cloning recorded play, and reinforcement learning through the levels.
import {
  type Agent,
  cloneBehavior,
  createPopulation,
  type DatasetSource,
  makeEnv,
  type OnPolicyOptions,
  PPO,
  type Random,
  recordDataset,
  trainOnPolicy,
} from 'finch-rl';
import { type Controls, HARDEST, type Observation } from './game.js';

/** The share of landings that passes a level. */
const PASS = 0.8;

export const openLevel = (level: number) =>
  makeEnv(new URL('./game.ts', import.meta.url), { numEnvs: 16, options: { level } });

/** A beginner, who comes down upright and gently, but never steers for the pad. */
function beginner([, , drift, climb, tilt, spin]: Observation, _: unknown, random: Random): Controls {
  const lean = tilt + 0.3 * spin - 0.5 * drift + 0.2 * random.normal();
  return { throttle: [Math.min(1, Math.max(0, -0.3 - climb))], turn: lean > 0.15 ? 2 : lean < -0.15 ? 0 : 1 };
}

/** An agent that plays like the recording, or else like the beginner. */
export async function clone(seed: number, recording?: DatasetSource): Promise<Agent<unknown>> {
  const env = await openLevel(0);
  const data = recording ?? (await recordDataset(beginner, env, { episodes: 100, seed }));
  // The game scales its observations itself. Statistics of level 0 would make later levels look like outliers.
  const [blank] = createPopulation(PPO, { env, size: 1, seed, hp: { normalizeObservations: false } });
  return (await cloneBehavior(blank, data, { updates: 1500 })).agent;
}

/** Trains from an agent until it passes the hardest level. */
export async function improve(
  from: Agent<unknown>,
  seed: number,
  { level = 0, ...options }: { level?: number } & Pick<OnPolicyOptions, 'maxSteps' | 'verbose'> = {},
) {
  const env = await openLevel(level);
  return trainOnPolicy({
    env,
    pop: createPopulation(PPO, { env, size: 1, seed, from }),
    maxSteps: 300_000,
    evoSteps: 8192,
    evalLoop: 1,
    target: PASS,
    workers: 0,
    curriculum({ eliteFitness, envOptions }) {
      const current = Number(envOptions?.level ?? level);
      return eliteFitness >= PASS && current < HARDEST ? { level: current + 1 } : undefined;
    },
    ...options,
  });
}
