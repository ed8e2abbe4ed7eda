import { createPopulation, MADDPG, MultiAgentReplayBuffer, makeEnv, trainMultiAgentOffPolicy } from 'finch-rl';
import type { MADDPG_SETTINGS } from '../settings.js';
import { type SoloRun, soloOptions, stepsPerSecond } from './training.js';

/** Training steps per second of one team on the calling thread. The time includes its one final evaluation. */
export async function maddpg(settings: typeof MADDPG_SETTINGS & SoloRun): Promise<number> {
  const { numEnvs, continuousActions, hidden, capacity, learningDelay, steps, seed } = settings;
  const env = await makeEnv(settings.env, { numEnvs, options: { continuousActions } });
  // AgileRL neither normalises nor clips.
  const hp = { ...settings.hp, normalizeObservations: false, maxGradNorm: Infinity };
  const pop = createPopulation(MADDPG, { env, size: 1, seed, search: false, hp, net: { hidden, activation: 'relu' } });
  const memory = new MultiAgentReplayBuffer({ capacity });
  return stepsPerSecond(() => trainMultiAgentOffPolicy({ env, pop, memory, learningDelay, ...soloOptions(steps) }));
}
