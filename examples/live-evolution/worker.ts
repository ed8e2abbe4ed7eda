// Trains off the page's thread, and posts each generation's fitnesses with the bytes of its best member.
import { createPopulation, Mutations, makeEnv, PPO, TournamentSelection, trainOnPolicy } from 'finch-rl';

export type Progress =
  | { kind: 'generation'; fitnesses: number[]; eliteFitness: number; totalSteps: number; elite: Uint8Array }
  | { kind: 'end'; solved: boolean };

const post = (progress: Progress): void => postMessage(progress);

async function train(): Promise<void> {
  const env = await makeEnv('CartPole-v1', { numEnvs: 8 });
  const { stopReason } = await trainOnPolicy({
    env,
    pop: createPopulation(PPO, { env, size: 4 }),
    maxSteps: 200_000,
    evoSteps: 2048,
    target: 475,
    tournament: new TournamentSelection(),
    mutation: new Mutations(),
    onGeneration: ({ fitnesses, eliteFitness, totalSteps, elite }) =>
      post({ kind: 'generation', fitnesses, eliteFitness, totalSteps, elite: elite.toBytes() }),
  });
  post({ kind: 'end', solved: stopReason === 'target' });
}

// `reportError` passes a failure on to the page's `worker.onerror`.
train().catch(reportError);
