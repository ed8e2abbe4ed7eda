// The same PPO on Connect Four, by self-play and against a random opponent. Both count the moves of both players.
import { createPopulation, type Env, makeEnv, PPO, Random, trainOnPolicy, trainSelfPlay } from 'finch-rl';
import { ConnectFour } from '#envs/board/index.js';
import type { SoloRun } from './training.js';

const SOLO = { workers: 0, verbose: false };

async function agentOf(seed: number) {
  const env = await makeEnv('ConnectFour-v0', { numEnvs: 64 });
  return { env, pop: createPopulation(PPO, { env, size: 1, seed }) };
}

export async function selfPlay({ steps, seed }: SoloRun): Promise<number> {
  const { env, pop } = await agentOf(seed);
  const start = performance.now();
  const result = await trainSelfPlay({ env, pop, maxSteps: steps, ...SOLO });
  return result.steps / ((performance.now() - start) / 1000);
}

/** Connect Four as an ordinary environment, in which the agent moves first. */
function againstRandom(onMove: () => void): Env<Float32Array, number> {
  const game = new ConnectFour();
  const random = new Random(1);
  const move = (column: number) => {
    onMove();
    return game.step(column);
  };
  return {
    observationSpace: game.observationSpace,
    actionSpace: game.actionSpace,
    reset: () => game.reset(),
    step(column) {
      let result = move(column);
      if (!result.terminated) {
        let reply = random.integer(7);
        while (!result.info?.actionMask?.[reply]) reply = random.integer(7);
        result = move(reply);
      }
      return { ...result, reward: result.rewards[0] };
    },
  };
}

export async function randomOpponent({ steps, seed }: SoloRun): Promise<number> {
  let moves = 0;
  const env = await makeEnv(() => againstRandom(() => moves++), { numEnvs: 64 });
  const { pop } = await agentOf(seed);
  const start = performance.now();
  await trainOnPolicy({ env, pop, maxSteps: steps / 2, evoSteps: steps / 2, ...SOLO });
  return moves / ((performance.now() - start) / 1000);
}
