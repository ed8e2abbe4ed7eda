// One update of the convolutional network of the Nature DQN paper, as a training loop makes it.
import { Box, createPopulation, type Device, Discrete, DQN, type Env, Random } from 'finch-rl';
import type { Learner } from '#src/agent/learning/learner.js';
import { ReplayUpdater } from '#src/agent/learning/replay-update.js';
import { Sampler } from '#src/buffers/sampler.js';
import { append, createStore, rowShapeOf } from '#src/buffers/store.js';
import { UNNORMALIZED } from './training.js';

const ACTIONS = 6;
const STORED = 256;

/** The median time of a call over a second, in milliseconds, after a warm-up. */
async function measure(run: () => Promise<void> | undefined): Promise<number> {
  async function repeat(duration: number): Promise<number[]> {
    const times: number[] = [];
    for (const end = performance.now() + duration; performance.now() < end; ) {
      const start = performance.now();
      await run();
      times.push(performance.now() - start);
    }
    return times;
  }
  await run();
  await repeat(300);
  const times = await repeat(1000);
  return times.sort((a, b) => a - b)[times.length >> 1];
}

/** Milliseconds to sample a batch, take a step of Adam on the Huber loss, and move the target network. */
export function natureDqn(settings: { seed: number; batchSize?: number; device?: Device }): Promise<number> {
  const { seed, batchSize = 32, device = 'cpu' } = settings;
  const random = new Random(seed);
  const observationSpace = new Box({ low: 0, high: 255, shape: [4, 84, 84], dtype: 'uint8' });
  const observation = new Uint8Array(observationSpace.size);
  const env: Env = {
    observationSpace,
    actionSpace: new Discrete(ACTIONS),
    reset: () => ({ observation }),
    step: () => ({ observation, reward: 0, terminated: true, truncated: false }),
  };
  const [agent] = createPopulation(DQN, {
    env,
    seed,
    size: 1,
    search: false,
    hp: { ...UNNORMALIZED, batchSize, nStep: 1, double: false, huberDelta: 1, lr: 1e-4, maxGradNorm: Infinity },
    net: { hidden: [512], cnn: { channels: [32, 64, 64], kernels: [8, 4, 3], strides: [4, 2, 1], padding: 'valid' } },
  });

  const column = (length: number, value: () => number) => new Float32Array(length).map(value);
  const images = () => column(STORED * observationSpace.size, () => random.integer(256));
  const store = createStore({ capacity: STORED, alpha: undefined, ...rowShapeOf(env) }, false);
  const transitions = {
    observations: images(),
    nextObservations: images(),
    actions: column(STORED, () => random.integer(ACTIONS)),
    rewards: column(STORED, () => random.normal()),
    terminated: Uint8Array.from({ length: STORED }, () => Number(random.uniform() < 0.01)),
    truncated: new Uint8Array(STORED),
  };
  append(store, transitions, STORED);

  const { batch, draw } = new Sampler(store).prepare(batchSize, 1, ACTIONS);
  // The published types leave out an agent's learner.
  const { learner } = agent as typeof agent & { learner: Learner };
  return learner.onDevice(device, () => {
    const updater = new ReplayUpdater(learner, batch);
    return measure(() => {
      draw(random, 1);
      updater.update();
      return learner.device.sync();
    });
  });
}
