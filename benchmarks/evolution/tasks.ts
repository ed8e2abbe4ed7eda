// The tasks and search ranges that every method of the evolution benchmark is given. Change none of them to suit a
// result.
import { type Algorithm, DQN, type Hyperparameters, PPO, type SearchRange, TD3 } from 'finch-rl';

export interface Task {
  id: string;
  algorithm: Algorithm;
  env: string;
  /** Gymnasium's own `reward_threshold`. Pendulum has none, and −200 is the usual one. Without one, the budget is spent. */
  threshold?: number;
  /** How long a search trains one candidate: about what the default hyperparameters need. */
  trialSteps: number;
  /** The total steps that a method may take, in training and in evaluation. */
  budget: number;
  hp: Hyperparameters;
  /** Wide ranges. Without them, the algorithm's own are searched. */
  search?: Record<string, SearchRange>;
}

/**
 * The library's defaults with `maxSteps`: the training steps between two scores, and the environments, which play one
 * episode each for a score.
 */
export const INTERVAL = 10_000;
export const NUM_ENVS = 8;

const BUDGET_IN_TRIALS = 20;

/** Two orders of magnitude either side of the default. */
const LEARNING_RATE = { min: 1e-5, max: 0.1 };
const GAMMA = { min: 0.9, max: 0.9999 };

const ON_POLICY = {
  lr: LEARNING_RATE,
  gamma: GAMMA,
  gaeLambda: { min: 0.8, max: 0.99 },
  entCoef: { min: 1e-5, max: 0.1 },
  clipCoef: { min: 0.05, max: 0.5 },
  learnStep: { min: 256, max: 8192 },
  batchSize: { min: 64, max: 1024 },
  updateEpochs: { min: 1, max: 10 },
};

const OFF_POLICY = {
  gamma: GAMMA,
  tau: { min: 0.001, max: 0.1 },
  learnStep: { min: 2, max: 32 },
  batchSize: { min: 16, max: 128 },
};

function task<Hp>(id: string, algorithm: Algorithm<Hp>, rest: Omit<Task, 'id' | 'algorithm' | 'budget'>): Task {
  return { id, algorithm: algorithm as Algorithm, budget: BUDGET_IN_TRIALS * rest.trialSteps, ...rest };
}

export const TASKS = [
  task('pendulum', PPO, { env: 'Pendulum-v1', threshold: -200, trialSteps: 200_000, hp: {}, search: ON_POLICY }),
  task('acrobot', PPO, { env: 'Acrobot-v1', threshold: -100, trialSteps: 100_000, hp: {}, search: ON_POLICY }),
  task('mountain-car', DQN, {
    env: 'MountainCar-v0',
    threshold: -110,
    trialSteps: 200_000,
    hp: {},
    search: { ...OFF_POLICY, lr: LEARNING_RATE, nStep: { min: 1, max: 5 } },
  }),
  task('mountain-car-continuous', TD3, {
    env: 'MountainCarContinuous-v0',
    threshold: 90,
    trialSteps: 100_000,
    // Noise that is not correlated in time seldom gets the car to the flag.
    hp: { ouNoise: true },
    search: { ...OFF_POLICY, lrActor: LEARNING_RATE, lrCritic: LEARNING_RATE, explNoise: { min: 0.01, max: 1 } },
  }),
];

const LONG_TASKS = [
  task('breakout', PPO, { env: 'Breakout-v0', trialSteps: 500_000, hp: {} }),
  task('snake', PPO, { env: 'Snake-v0', trialSteps: 500_000, hp: {} }),
  task('lunar-lander', PPO, { env: 'gymnasium:LunarLander-v3', trialSteps: 300_000, hp: {} }),
  task('bipedal-walker', PPO, { env: 'gymnasium:BipedalWalker-v3', trialSteps: 500_000, hp: {} }),
];

/**
 * Without `times`, the tasks that have a threshold to reach from wide ranges. With it, every task, with the default
 * ranges and a budget of that many trainings, all of which is spent.
 */
export function tasksFor(times: number | undefined): Task[] {
  if (times === undefined) return TASKS;
  return [...TASKS, ...LONG_TASKS].map(({ threshold: _threshold, search: _search, ...rest }) => ({
    ...rest,
    budget: times * rest.trialSteps,
  }));
}

/** The task of the wall-time benchmark: the only one that the peers solve in about a minute. */
export const TIMED_TASK = TASKS[1];

/** Results are reported on seeds from 1, and nothing is tuned on those. */
export const FIRST_TUNING_SEED = 101;
