// The run that a config describes for a population that acts in an environment.

import { statSync } from 'node:fs';
import { join } from 'node:path';
import { ENV_IDS } from '../../envs/make-env.js';
import type { Agent } from '../../src/agent/agent.js';
import type { Algorithm } from '../../src/agent/algorithm/definition.js';
import { collectTransitions } from '../../src/agent/collecting/transitions.js';
import { createAgents } from '../../src/agent/population.js';
import { PrioritizedReplayBuffer, ReplayBuffer } from '../../src/buffers/replay.js';
import type { ModuleRef } from '../../src/core/modules.js';
import { loadTransitions } from '../../src/data/load.js';
import type { OfflineData } from '../../src/data/types.js';
import { rivalSpacesOf } from '../../src/env/rivals.js';
import type { Space } from '../../src/env/spaces.js';
import type { VectorEnv } from '../../src/env/vector-env.js';
import { imagesIn, looksChannelsLast } from '../../src/nn/images.js';
import { ELITE_FILE } from '../../src/storage/run-folder.js';
import { defaultCapacity, epsilonOf } from '../../src/training/episodes/replay-options.js';
import { defaultSchedule } from '../../src/training/episodes/setup.js';
import { SCOPES, SELF_PLAY } from '../../src/training/spec/options.js';
import { SELF_PLAY_STEPS } from '../../src/training/spec/spec.js';
import { isModulePath } from '../config/entry.js';
import { idOf, moduleOf, openEnv } from '../config/environments.js';
import type { Resolved } from '../config/resolve.js';
import type { Config, EnvConfig } from '../config/schema.js';
import { asUsage, UsageError } from '../exit.js';
import { loadEither, type OwnCode } from '../own-code.js';
import { type ConfiguredRun, fromConfig } from './configured-run.js';
import { isGameFor, type OwnScoring, scoreEpisodes } from './score-episodes.js';

function populationOf(
  { config, algorithm, ref }: Resolved,
  env: VectorEnv | OfflineData,
  from: Agent | undefined,
): Promise<Agent[]> | Agent[] {
  const { name: _name, module: _module, exportName: _exportName, options: _options, ...hp } = config.algorithm;
  const { module, exportName, options, flattenImages, from: _from, warmUp, ...shape } = config.network;
  if (flattenImages && shape.cnn) throw new UsageError('network.cnn does not apply with network.flatten_images');
  const network = moduleOf('network', config.network);
  const net = flattenImages ? { ...shape, cnn: false as const } : shape;
  const stacking = { stacked: 'frames' in env && env.frames !== undefined };
  const images = network || flattenImages || from ? [] : imagesIn(env.observationSpace as Space, stacking);
  if (images.length > 0) config.environment.swapChannels ??= images.some((image) => looksChannelsLast(image, stacking));
  return createAgents(
    { algorithm: algorithm as Algorithm, ref },
    {
      env,
      from,
      warmUp,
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
function complete({ config, selfPlay }: Resolved, pop: Agent[]): void {
  const { training, network, replayBuffer, environment } = config;
  const { kind, definition } = pop[0].algorithm;
  const steps = defaultSchedule(pop[0].algorithm);
  if (selfPlay) {
    if ((training.maxSteps ?? training.maxSeconds) === undefined) training.totalSteps ??= SELF_PLAY_STEPS;
    training.share ??= training.maxSteps === undefined;
    training.opponentShare ??= SELF_PLAY.opponentShare.schema.parse(undefined) as number;
    training.archiveSize ??= SELF_PLAY.archiveSize.schema.parse(undefined) as number;
  } else if (training.totalSteps === undefined) {
    training.maxSteps ??= steps.maxSteps;
    training.evoSteps ??= steps.evoSteps;
  } else training.share ??= true;
  if (network.module === undefined) {
    const { hidden, activation, layerNorm, minWidth, maxWidth, minLayers, maxLayers } = pop[0].state.net;
    Object.assign(network, { hidden, activation, layerNorm, minWidth, maxWidth, minLayers, maxLayers });
  }
  if (kind === 'off-policy') replayBuffer.maxSize ??= defaultCapacity(pop[0]);
  if (kind === 'off-policy' && definition.epsilonGreedy && !definition.multiAgent) {
    const { start, end, decay } = epsilonOf({ ...training, owner: 'trainOffPolicy' }, pop[0]);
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

async function randomPlay(agent: Agent, env: VectorEnv, steps: number): Promise<ReplayBuffer> {
  const player = agent.copy(agent.state);
  const Memory = player.algorithm.definition.prioritized ? PrioritizedReplayBuffer : ReplayBuffer;
  const memory = new Memory({ capacity: steps });
  await env.reset({ seed: player.state.seed });
  while (memory.size < steps) memory.add(await collectTransitions(player, env, { epsilon: 1 }));
  return memory;
}

const codeOf = ({ algorithm, network }: Config): OwnCode => ({
  algorithm: moduleOf('algorithm', algorithm),
  network: moduleOf('network', network),
});

/** Scores a saved agent, with the config's algorithm and network unless the command names others. */
function evaluatorOf(config: Config, run?: OwnScoring): ConfiguredRun['evaluate'] {
  const own = codeOf(config);
  return (path, { algorithm = own.algorithm, network = own.network, ...rest }) =>
    scoreEpisodes(path, { ...rest, algorithm, network }, run);
}

/** An opponent's file is of a built-in algorithm and network, or of the run's own. */
function opponentsOf(config: Config): Promise<(Agent | ModuleRef)[]> {
  const opponents = config.training.opponents?.map((opponent) => {
    if (typeof opponent !== 'string') return opponent;
    return isModulePath(opponent) ? { module: opponent } : loadEither(opponent, {}, async () => codeOf(config));
  });
  return Promise.all(opponents ?? []);
}

/** The agent that `network.from` names: a file, or the elite of a run folder. */
async function startingAgent(config: Config): Promise<Agent | undefined> {
  const { from } = config.network;
  if (from === undefined) return undefined;
  const path = statSync(from).isDirectory() ? join(from, ELITE_FILE) : from;
  const { network } = codeOf(config);
  return asUsage(() => loadEither(path, { network }, async () => codeOf(config)));
}

/** One player's observation space, if the members are to play the environment against each other. */
function gameIn(env: VectorEnv, { algorithm }: Resolved): Space | undefined {
  const isTeam = Boolean(algorithm.definition.multiAgent);
  if (!isGameFor(env, isTeam)) return undefined;
  if (isTeam || !SCOPES.online(algorithm))
    throw new UsageError(
      `${env.name} is a game, and ${algorithm.name} can't play against itself. Use PPO, DQN or RainbowDQN`,
    );
  return (rivalSpacesOf(env) ?? env).observationSpace;
}

/** The options that a config describes, but that have to be built: the buffer, and the user's functions. */
async function builtOptions({ config, selfPlay }: Resolved, agent: Agent, env: VectorEnv): Promise<object> {
  const { training, environment, replayBuffer } = config;
  const { maxSize: capacity, perBuffer, alpha } = replayBuffer;
  const options = {
    ...(selfPlay
      ? { opponents: await opponentsOf(config) }
      : { fitness: moduleOf('training.fitness', training.fitness) }),
    curriculum: moduleOf('training.curriculum', training.curriculum),
    ...(training.collectRollouts && {
      collectRolloutsFn: moduleOf('training.collect_rollouts', training.collectRollouts),
    }),
  };
  if (environment.randomSteps) return { ...options, memory: await randomPlay(agent, env, environment.randomSteps) };
  if (agent.algorithm.kind !== 'off-policy') return options;
  return {
    ...options,
    memory: perBuffer ? new PrioritizedReplayBuffer({ capacity, alpha }) : new ReplayBuffer({ capacity }),
  };
}

/** An offline run whose config names no environment. The dataset gives the spaces, and scores the members. */
async function datasetRun(given: Resolved): Promise<ConfiguredRun> {
  const { environment, evalEnvironment } = given.config;
  const { dataset, minariDatasetId, options, exportName, maxEpisodeSteps, frameStack, processes } = environment;
  if ((evalEnvironment ?? options ?? exportName ?? maxEpisodeSteps ?? frameStack ?? processes) !== undefined)
    throw new UsageError('the config has settings for an environment, so environment.name is required');
  const source = dataset ?? { minariDatasetId: minariDatasetId as string, remote: Reflect.get(environment, 'remote') };
  const data = await loadTransitions(source);
  if (!data.observationSpace || !data.actionSpace)
    throw new UsageError("environment.name is required, since the dataset does not name its spaces as Minari's do");
  const from = await startingAgent(given.config);
  const resolved = await asUsage(() => given.forEnvironment('the dataset', undefined, from));
  const pop = await populationOf(resolved, data, from);
  complete(resolved, pop);
  const { training } = resolved.config;
  const code = {
    fitness: moduleOf('training.fitness', training.fitness),
    curriculum: moduleOf('training.curriculum', training.curriculum),
  };
  return {
    ...fromConfig(resolved, async () => ({ pop, ...code, dataset: data, minariDatasetId: undefined, remote: false })),
    loadsModel: false,
    evaluate: evaluatorOf(resolved.config),
  };
}

export async function episodeRun(given: Resolved): Promise<ConfiguredRun> {
  const { name, module, dataset, minariDatasetId } = given.config.environment;
  if ((name ?? module) === undefined && (dataset ?? minariDatasetId) !== undefined) return datasetRun(given);
  const isTeam = Boolean(given.algorithm.definition.multiAgent);
  const opened: VectorEnv[] = [];
  const close = async (): Promise<void> => void (await Promise.all(opened.splice(0).map((each) => each.close())));
  const open = async (key: string, section: EnvConfig): Promise<VectorEnv> => {
    const id = section.name && idOf(section.name, isTeam);
    if (id && ENV_IDS.includes(id)) section.name = id;
    opened.push(await openEnv(key, section, isTeam));
    return opened[opened.length - 1];
  };
  try {
    const env = await open('environment', given.config.environment);
    const from = await startingAgent(given.config);
    const resolved = await asUsage(() => given.forEnvironment(env.name, gameIn(env, given), from));
    const { config } = resolved;
    const { environment, evalEnvironment } = config;
    if (evalEnvironment) {
      evalEnvironment.numEnvs ??= environment.numEnvs;
      evalEnvironment.frameStack ??= environment.frameStack;
    }
    const evalEnv = evalEnvironment && (await open('eval_environment', evalEnvironment));
    const pop = await populationOf(resolved, env, from);
    complete(resolved, pop);
    return {
      ...fromConfig(resolved, async () => ({
        pop,
        env,
        ...(evalEnv && { evalEnv }),
        ...(await builtOptions(resolved, pop[0], env)),
      })),
      loadsModel: false,
      game: resolved.selfPlay ? { env, code: codeOf(config) } : undefined,
      evaluate: evaluatorOf(config, { env: evalEnv ?? env, maxSteps: config.training.evalSteps }),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
