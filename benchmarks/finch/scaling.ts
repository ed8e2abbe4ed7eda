import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  collectTransitions,
  createPopulation,
  DQN,
  Mutations,
  makeEnv,
  PPO,
  ReplayBuffer,
  trainOffPolicy,
  trainOnPolicy,
} from 'finch-rl';

interface Run {
  algorithm: 'PPO' | 'DQN';
  members: number;
  /** The steps of each member. */
  steps: number;
  /** The capacity of the replay buffer, which is full from the start. */
  capacity: number;
  seed: number;
}

/** The seconds of a run, and the peak megabytes of its process. No mutation changes what a step costs. */
export async function cost({ algorithm, members, steps, capacity, seed }: Run): Promise<number[]> {
  const env = await makeEnv('CartPole-v1', { numEnvs: 8 });
  const runDir = mkdtempSync(join(tmpdir(), 'finch-scaling-'));
  const popOptions = { env, size: members, seed, search: false } as const;
  const mutation = new Mutations({ architecture: 0 });
  const options = { env, maxSteps: steps, workers: 2, mutation, runDir, logCsv: true, verbose: false };
  let train = (): Promise<unknown> => trainOnPolicy({ ...options, pop: createPopulation(PPO, popOptions) });
  if (algorithm === 'DQN') {
    const [pop, memory] = [createPopulation(DQN, popOptions), new ReplayBuffer({ capacity })];
    const fillEnv = await makeEnv('CartPole-v1', { numEnvs: 1000 });
    while (memory.size < capacity) memory.add(await collectTransitions(pop[0], fillEnv));
    train = () => trainOffPolicy({ ...options, pop, memory });
  }
  try {
    const start = performance.now();
    await train();
    return [(performance.now() - start) / 1000, process.resourceUsage().maxRSS * 1.024e-3];
  } finally {
    rmSync(runDir, { recursive: true, force: true });
  }
}
