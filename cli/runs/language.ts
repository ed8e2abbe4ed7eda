// The run that a config describes for a population that fine-tunes a language model on a gym.

import { loadAgent } from '../../algorithms/load-agent.js';
import type { LlmAlgorithm } from '../../src/agent/algorithm/llm-definition.js';
import type { LlmKind } from '../../src/agent/algorithm/llm-hyperparameters.js';
import { standardDeviation } from '../../src/core/statistics.js';
import type { LlmAgent } from '../../src/llm/agent.js';
import { evaluateLlm } from '../../src/llm/gyms/evaluate.js';
import { loadModel } from '../../src/llm/language-model.js';
import { adapterAgent, createLlmAgents } from '../../src/llm/population.js';
import { readAdapterBase } from '../../src/node/llm/peft.js';
import { moduleOf } from '../config/environments.js';
import type { Resolved } from '../config/resolve.js';
import { type Config, MINI_BATCH } from '../config/schema.js';
import { asUsage, UsageError } from '../exit.js';
import { type ConfiguredRun, type EvalSettings, fromConfig, type Scores } from './configured-run.js';
import { type AnyGym, gymOf } from './gyms.js';

/** Hyperparameters or their ranges, under the library's names. */
function withLibraryNames({ [MINI_BATCH]: batchSize, ...rest }: Record<string, unknown> = {}): Record<string, unknown> {
  return batchSize === undefined ? rest : { ...rest, batchSize };
}

async function populationOf({ config, algorithm, ref }: Resolved): Promise<LlmAgent[]> {
  const { name: _name, module: _module, exportName: _exportName, options: _options, ...hp } = config.algorithm;
  const { network, training, mutation, tracking } = config;
  const source = { algorithm: algorithm as LlmAlgorithm, ref };
  const base = network.model === undefined ? await readAdapterBase(network.adapter as string) : { name: network.model };
  const revision = network.revision ?? ('revision' in base ? base.revision : undefined);
  const model = await loadModel(base.name, { revision, verbose: tracking.verbose });
  return createLlmAgents(source, {
    model,
    lora: network.lora,
    from: network.adapter === undefined ? undefined : await adapterAgent(network.adapter, model, source),
    size: training.popSize,
    seed: training.seed,
    hp: withLibraryNames(hp),
    search: withLibraryNames(mutation.rlHpSelection),
  });
}

/** `max_steps` counts rows over the whole population, as in AgileRL's files. */
function iterationsOf({ training, environment }: Config): number | undefined {
  const { iterations, maxSteps, popSize = 1 } = training;
  return iterations ?? (maxSteps && Math.ceil(maxSteps / (popSize * (environment.batchSize ?? 1))));
}

export function loadAdapter(path: string, { algorithm, network }: EvalSettings): Promise<LlmAgent> {
  return loadAgent<LlmAgent>(path, { algorithm, network });
}

/** Scores a saved adapter on held-out rows. `run` is how its own run scored it. */
export async function scoreLanguage(
  path: string,
  settings: EvalSettings,
  run?: { gym: AnyGym; maxReward: number | undefined },
): Promise<Scores> {
  const { env: name, episodes: rows, seed } = settings;
  if (!run && name === undefined)
    throw new UsageError(
      "an adapter's folder does not hold the rows that it learned from. Name a task with --env, or give your gym to evaluateLlm",
    );
  const own = name === undefined ? run : undefined;
  const agent = await loadAdapter(path, settings);
  const gym = own?.gym ?? (await asUsage(() => gymOf(agent.algorithm.kind, { name })));
  const { fitness: mean, metrics, samples } = await evaluateLlm(agent, gym, { rows, seed, maxReward: own?.maxReward });
  const returns = samples.map(({ reward }) => reward);
  return gym.kind === 'llm-reasoning' ? { mean, std: standardDeviation(returns), returns, metrics } : { mean, metrics };
}

export async function languageRun(resolved: Resolved): Promise<ConfiguredRun> {
  const { config } = resolved;
  const gym = await gymOf(resolved.algorithm.kind as LlmKind, config.environment, config.network.maxContextLength);
  let pop: LlmAgent[] | undefined;
  return {
    ...fromConfig(resolved, async () => {
      pop ??= await populationOf(resolved);
      return { pop, env: gym, maxSteps: iterationsOf(config) };
    }),
    loadsModel: true,
    evaluate: (path, { algorithm = moduleOf('algorithm', config.algorithm), ...rest }) =>
      scoreLanguage(path, { ...rest, algorithm }, { gym, maxReward: config.environment.maxReward }),
  };
}
