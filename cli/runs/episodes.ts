// The recipe of a population that acts in an environment.

import { ENV_IDS } from '../../envs/make-env.js';
import type { Agent } from '../../src/agent/agent.js';
import type { Algorithm } from '../../src/agent/algorithm/definition.js';
import { createAgents } from '../../src/agent/population.js';
import { PrioritizedReplayBuffer, ReplayBuffer } from '../../src/buffers/replay.js';
import { MultiAgentReplayBuffer } from '../../src/buffers/team-replay.js';
import type { VectorEnv } from '../../src/env/vector-env.js';
import { imagesIn, looksChannelsLast } from '../../src/nn/images.js';
import { ELITE_FILE } from '../../src/storage/run-folder.js';
import { TEAM_STEPS, trainMultiAgentOffPolicy, trainMultiAgentOnPolicy } from '../../src/training/multi-agent.js';
import { defaultCapacity, epsilonOf, trainOffPolicy } from '../../src/training/off-policy.js';
import { trainOffline } from '../../src/training/offline.js';
import { trainOnPolicy } from '../../src/training/on-policy.js';
import { STEPS } from '../../src/training/options.js';
import type { TrainingResult } from '../../src/training/run-state.js';
import { collectTransitions } from '../../src/training/transitions.js';
import { idOf, moduleOf, openEnv } from '../config/environments.js';
import type { Resolved } from '../config/resolve.js';
import type { Config, EnvConfig } from '../config/schema.js';
import { UsageError } from '../exit.js';
import type { Launch, Recipe } from './recipe.js';
import { scoreEpisodes } from './score-episodes.js';
import { documentOf, runOptionsOf } from './settings.js';
import { strategiesOf } from './strategies.js';

interface Parts {
  pop: Agent[];
  env: VectorEnv;
  evalEnv: VectorEnv | undefined;
}

function populationOf({ config, algorithm, ref }: Resolved, env: VectorEnv): Promise<Agent[]> | Agent[] {
  const { name: _name, module: _module, exportName: _exportName, options: _options, ...hp } = config.algorithm;
  const { module, exportName, options, flattenImages, ...shape } = config.network;
  if (flattenImages && shape.cnn) throw new UsageError('network.cnn does not apply with network.flatten_images');
  const network = moduleOf('network', config.network);
  const net = flattenImages ? { ...shape, cnn: false as const } : shape;
  const stacking = { stacked: env.frames !== undefined };
  const images = network || flattenImages ? [] : imagesIn(env.observationSpace, stacking);
  if (images.length > 0) config.environment.swapChannels ??= images.some((image) => looksChannelsLast(image, stacking));
  return createAgents(
    { algorithm: algorithm as Algorithm, ref },
    {
      env,
      network,
      size: config.training.popSize,
      seed: config.training.seed,
      hp,
      search: config.mutation.rlHpSelection,
      net: Object.values(net).some((value) => value !== undefined) ? net : undefined,
      swapChannels: config.environment.swapChannels,
    },
  );
}

/** Writes into the config the defaults that take a population to work out. */
function complete(config: Config, pop: Agent[]): void {
  const { training, network, replayBuffer, environment } = config;
  const { kind, definition } = pop[0].algorithm;
  const steps = definition.multiAgent && kind === 'off-policy' ? TEAM_STEPS : STEPS;
  training.maxSteps ??= steps.maxSteps;
  training.evoSteps ??= steps.evoSteps;
  if (network.module === undefined) {
    const { hidden, activation, layerNorm, minWidth, maxWidth, minLayers, maxLayers } = pop[0].state.net;
    Object.assign(network, { hidden, activation, layerNorm, minWidth, maxWidth, minLayers, maxLayers });
  }
  if (kind === 'off-policy') replayBuffer.maxSize ??= defaultCapacity(pop[0]);
  if (kind === 'off-policy' && definition.epsilonGreedy && !definition.multiAgent) {
    const { start, end, decay } = epsilonOf({ ...training, pop });
    Object.assign(training, { epsStart: start, epsEnd: end, epsDecay: decay });
  }
  if (
    kind === 'offline' &&
    (environment.dataset ?? environment.minariDatasetId ?? environment.randomSteps) === undefined
  )
    throw new UsageError(
      `${pop[0].algorithm.name} learns from data. Give environment.dataset, environment.minari_dataset_id or environment.random_steps`,
    );
}

async function randomPlay({ pop, env }: Parts, steps: number): Promise<ReplayBuffer> {
  const player = pop[0].copy(pop[0].state);
  const Memory = player.algorithm.definition.prioritized ? PrioritizedReplayBuffer : ReplayBuffer;
  const memory = new Memory({ capacity: steps });
  await env.reset({ seed: player.state.seed });
  while (memory.size < steps) memory.add(await collectTransitions(player, env, { epsilon: 1 }));
  return memory;
}

async function train(resolved: Resolved, parts: Parts, launch: Launch): Promise<TrainingResult> {
  const { training, environment, replayBuffer } = resolved.config;
  const { kind, definition } = parts.pop[0].algorithm;
  const { maxSteps, evoSteps, evalLoop, evalSteps, sumScores, learningDelay, epsStart, epsEnd, epsDecay } = training;
  const options = {
    ...runOptionsOf(resolved, launch),
    ...{ ...parts, maxSteps, evoSteps, evalLoop, evalSteps },
    fitness: moduleOf('training.fitness', training.fitness),
    checkpoint: launch.folder === undefined ? undefined : training.checkpointSteps,
  };
  if (kind === 'on-policy') {
    if (definition.multiAgent) return trainMultiAgentOnPolicy({ ...options, sumScores });
    const collectRolloutsFn = moduleOf('training.collect_rollouts', training.collectRollouts);
    return trainOnPolicy({ ...options, collectRolloutsFn });
  }
  if (kind === 'offline') {
    const { dataset, minariDatasetId, remote, randomSteps } = environment;
    const memory = randomSteps === undefined ? undefined : await randomPlay(parts, randomSteps);
    return trainOffline({ ...options, dataset, minariDatasetId, remote, memory });
  }
  const { maxSize: capacity, perBuffer, alpha } = replayBuffer;
  if (definition.multiAgent) {
    const memory = new MultiAgentReplayBuffer({ env: parts.env, capacity });
    return trainMultiAgentOffPolicy({ ...options, memory, learningDelay, sumScores });
  }
  const memory = perBuffer ? new PrioritizedReplayBuffer({ capacity, alpha }) : new ReplayBuffer({ capacity });
  return trainOffPolicy({ ...options, memory, learningDelay, epsStart, epsEnd, epsDecay });
}

export async function episodesRecipe(resolved: Resolved): Promise<Recipe> {
  const { config, algorithm } = resolved;
  const isTeam = Boolean(algorithm.definition.multiAgent);
  const opened: VectorEnv[] = [];
  const close = async (): Promise<void> => void (await Promise.all(opened.splice(0).map((each) => each.close())));
  const open = async (key: string, section: EnvConfig): Promise<VectorEnv> => {
    const id = section.name && idOf(section.name, isTeam);
    if (id && ENV_IDS.includes(id)) section.name = id;
    opened.push(await openEnv(key, section, isTeam));
    return opened[opened.length - 1];
  };
  try {
    const { environment, evalEnvironment } = config;
    const env = await open('environment', environment);
    if (evalEnvironment) {
      evalEnvironment.numEnvs ??= environment.numEnvs;
      evalEnvironment.frameStack ??= environment.frameStack;
    }
    const evalEnv = evalEnvironment && (await open('eval_environment', evalEnvironment));
    const parts = { env, evalEnv, pop: await populationOf(resolved, env) };
    complete(config, parts.pop);
    strategiesOf(config, algorithm);
    return {
      document: documentOf(resolved),
      elite: ELITE_FILE,
      loadsModel: false,
      tracking: { ...config.tracking, overwriteCheckpoints: config.training.overwriteCheckpoints },
      train: (launch) => train(resolved, parts, launch),
      evaluate: (path, scoring) =>
        scoreEpisodes(
          path,
          {
            ...scoring,
            algorithm: scoring.algorithm ?? moduleOf('algorithm', config.algorithm),
            network: scoring.network ?? moduleOf('network', config.network),
          },
          { env: evalEnv ?? env, maxSteps: config.training.evalSteps },
        ),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
