// The settings that both sides of a row are given, so that they cannot drift apart.
import { preferences, questions } from './texts.js';

export const PPO_SETTINGS = {
  env: 'CartPole-v1',
  numEnvs: 8,
  /** The hidden layers of the actor and of the critic, which share no weights. The activation is tanh. */
  hidden: [64, 64],
  hp: {
    lr: 3e-4,
    learnStep: 1024,
    batchSize: 256,
    updateEpochs: 4,
    gamma: 0.99,
    gaeLambda: 0.95,
    clipCoef: 0.2,
    entCoef: 0.01,
    vfCoef: 0.5,
    maxGradNorm: 0.5,
  },
};

export const LUNAR_LANDER_SETTINGS = { ...PPO_SETTINGS, env: 'LunarLander-v3' };

export const EVOLUTION_SETTINGS = {
  size: 4,
  /** One episode in each of the environments. */
  evalLoop: 1,
  // Finch runs many more generations than its peer, so evolution must have no way to make a step much cheaper:
  // the searched hyperparameters do not affect its cost, and widths stay in a band centred on where they start.
  // With `newLayer` at 0 the depth stays at 2; AgileRL refuses equal limits for it.
  netLimits: { minWidth: 48, maxWidth: 80, minLayers: 2, maxLayers: 3 },
  tournament: { size: 2, elitism: true },
  mutation: {
    none: 0.4,
    architecture: 0.2,
    newLayer: 0,
    parameters: 0.2,
    activation: 0,
    hyperparameters: 0.2,
    sd: 0.1,
    mutateElite: false,
  },
};

export const POPULATION_SETTINGS = {
  ...PPO_SETTINGS,
  ...EVOLUTION_SETTINGS,
  evoSteps: 10_240,
  search: { lr: { min: 1e-4, max: 1e-3 }, entCoef: { min: 1e-3, max: 0.05 } },
};

// Off-policy rows use ReLU and uniform one-step replay, and move their target networks by `tau` at every update
// (TD3: every policy update). `learnStep` is environment steps, summed over the environments, per gradient update.
// `learningDelay` is a batch, since Finch does not learn from less and Stable-Baselines3 would.
const OFF_POLICY = { numEnvs: 1, capacity: 100_000 };
const TARGETS = { gamma: 0.99, tau: 0.005 };
const DQN_HP = { ...TARGETS, lr: 5e-4, batchSize: 64, learnStep: 4, double: false, dueling: false };

export const DQN_SETTINGS = {
  ...OFF_POLICY,
  env: 'CartPole-v1',
  hidden: [64, 64],
  learningDelay: DQN_HP.batchSize,
  /** Epsilon is constant, since each library decays it in its own way, and a random action can skip the network. */
  epsilon: 0.1,
  // Stable-Baselines3's DQN always clips its gradients and uses the Huber loss. No other off-policy peer does.
  hp: { ...DQN_HP, maxGradNorm: 10, huberDelta: 1 },
};

export const DQN_POPULATION_SETTINGS = {
  ...DQN_SETTINGS,
  ...EVOLUTION_SETTINGS,
  numEnvs: 8,
  /**
   * With no delay, both sides start learning once they have a batch. A longer delay would count different steps on
   * each.
   */
  learningDelay: 0,
  hp: DQN_HP,
  evoSteps: 2048,
  search: { lr: { min: 1e-4, max: 1e-3 } },
};

/** `hidden` gives the layers of the actor and of each of the two critics. */
function pendulum(hidden: number[], batchSize: number) {
  const hp = { ...TARGETS, lrActor: 3e-4, lrCritic: 3e-4, batchSize, learnStep: 1 };
  return { ...OFF_POLICY, env: 'Pendulum-v1', hidden, learningDelay: batchSize, hp };
}

/** Both sides tune SAC's temperature automatically. */
export const SAC_SETTINGS = pendulum([256, 256], 256);
export const SMALL_SAC_SETTINGS = pendulum([64, 64], 100);

const UNNORMALIZED_REPLAY = { normalizeObservations: false, normalizeRewards: false, nStep: 1, randomHold: 1 };

/** One agent's runs that are compared with the release. The two on Pendulum are RLtools' workloads. All use ReLU. */
export const RELEASE_SETTINGS = {
  ppo: {
    algorithm: 'PPO',
    env: 'Pendulum-v1',
    numEnvs: 4,
    hidden: [64, 64],
    steps: 307_200,
    hp: { learnStep: 4096, batchSize: 256, updateEpochs: 2, gamma: 0.9 },
  },
  sac: {
    ...SMALL_SAC_SETTINGS,
    algorithm: 'SAC',
    steps: 10_000,
    hp: { ...SMALL_SAC_SETTINGS.hp, ...UNNORMALIZED_REPLAY },
  },
  dqn: { ...DQN_SETTINGS, algorithm: 'DQN', steps: 150_000, hp: { ...DQN_SETTINGS.hp, ...UNNORMALIZED_REPLAY } },
};

export const TD3_SETTINGS = {
  ...SAC_SETTINGS,
  hp: { ...SAC_SETTINGS.hp, policyFreq: 2, explNoise: 0.1, ouNoise: false, policyNoise: 0.2, noiseClip: 0.5 },
};

/** An update trains the critic and the actor of both agents. */
export const MADDPG_SETTINGS = {
  ...OFF_POLICY,
  env: 'simple_speaker_listener',
  continuousActions: true,
  numEnvs: 8,
  /** The hidden layers of each actor and each critic. A critic's input is all the observations and actions. */
  hidden: [64, 64],
  /** With no delay, both sides start learning once they have a batch. */
  learningDelay: 0,
  // AgileRL's defaults, except that the noise is Gaussian. With 8 environments, AgileRL rounds its `learnStep` of 5 to
  // 8.
  hp: { batchSize: 64, learnStep: 8, lrActor: 1e-3, lrCritic: 1e-2, gamma: 0.95, tau: 0.01, ouNoise: false },
};

// Language model rows run in float32, with no dropout. Their texts last for this many batches, which must cover the
// warm-up, the timed steps and a held-out row, so that no step meets a text again.
const BATCHES = 5;
const LLM = {
  model: 'HuggingFaceTB/SmolLM2-135M-Instruct',
  lora: { rank: 8, alpha: 16, targetModules: ['q_proj', 'k_proj', 'v_proj', 'o_proj'] },
};

export const GRPO_SETTINGS = {
  ...LLM,
  batchSize: 4,
  questions: questions(4 * BATCHES),
  hp: { groupSize: 8, maxNewTokens: 32, minNewTokens: 32, beta: 0.04, temperature: 1 },
};

export const DPO_SETTINGS = { ...LLM, batchSize: 8, pairs: preferences(8 * BATCHES), hp: { beta: 0.1 } };

export const DECODE_SETTINGS = { ...LLM, batchSize: 16, questions: questions(16 * BATCHES), newTokens: 64 };

/** Each rollout has its own range, so that no two share more than the system message. */
export const ROLLOUT_SETTINGS = { ...LLM, rollouts: 16, turns: 3, newTokens: 16 };
