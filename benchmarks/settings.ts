// The settings that both sides of a row are given, so that they cannot drift apart.

export const PPO_SETTINGS = {
  env: 'CartPole-v1',
  numEnvs: 8,
  /** Of the actor and of the critic, which share nothing. The activation is tanh. */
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

export const POPULATION_SETTINGS = {
  ...PPO_SETTINGS,
  size: 4,
  evoSteps: 10_240,
  /** One episode in each of the environments. */
  evalLoop: 1,
  // Finch runs many more generations than its peer, so evolution must have no way to make a step much cheaper:
  // the searched hyperparameters do not affect its cost, and widths stay in a band centred on where they start.
  // With `newLayer` at 0 the depth stays at 2; AgileRL refuses equal limits for it.
  search: { lr: { min: 1e-4, max: 1e-3 }, entCoef: { min: 1e-3, max: 0.05 } },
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
