// The settings that every kind of config has, as a run folder keeps them and as the library takes them.
import { resolve } from 'node:path';
import type { AlgorithmBase } from '../../src/agent/algorithm.js';
import { isLlmKind } from '../../src/agent/llm-algorithm.js';
import { Address, type ClusterOptions } from '../../src/cluster/address.js';
import { Mutations } from '../../src/evolution/mutations.js';
import { TournamentSelection } from '../../src/evolution/tournament.js';
import { withoutApiKeys } from '../../src/tracking/secrets.js';
import type { TrackerOptions } from '../../src/tracking/trackers.js';
import { spelled } from '../config/assemble.js';
import type { Resolved } from '../config/resolve.js';
import type { Config } from '../config/schema.js';
import { UsageError } from '../exit.js';
import { REDIS_VARIABLE } from '../flags.js';
import type { Launch, Recipe } from './recipe.js';

type Cluster = Config['training']['cluster'];

/** A URL that has a password is left out, and is given again to resume. */
export function recordedCluster(cluster: Cluster): Cluster {
  if (!cluster) return undefined;
  const { url, root = '.', ...rest } = cluster;
  return { ...rest, url: url && new Address(url).password ? undefined : url, root: resolve(root) };
}

export function clusterOf(cluster: Cluster): ClusterOptions | undefined {
  if (!cluster) return undefined;
  const url = cluster.url ?? process.env[REDIS_VARIABLE];
  if (!url) throw new UsageError(`the cluster needs its url, as a setting or in the variable ${REDIS_VARIABLE}`);
  return { ...cluster, url };
}

export function recordedTracking<T extends TrackerOptions>(tracking: T): T {
  const { tensorboard, wandbOptions } = tracking;
  return withoutApiKeys({
    ...tracking,
    tensorboard: typeof tensorboard === 'string' ? resolve(tensorboard) : tensorboard,
    wandbOptions: wandbOptions?.dir ? { ...wandbOptions, dir: resolve(String(wandbOptions.dir)) } : wandbOptions,
  });
}

export function documentOf({ config, schema }: Resolved): Recipe['document'] {
  return spelled(schema, {
    ...config,
    training: { ...config.training, cluster: recordedCluster(config.training.cluster) },
    tracking: recordedTracking(config.tracking),
  }) as Recipe['document'];
}

/** Makes the strategies, and writes their defaults into the config. Each run needs its own, as they keep state. */
export function strategiesOf(
  config: Config,
  algorithm: AlgorithmBase,
): { tournament?: TournamentSelection; mutation?: Mutations } {
  if (config.training.hpo === false) return {};
  const { tournamentSize, elitism, window } = config.selectionStrategy;
  const tournament = new TournamentSelection({ size: tournamentSize, elitism, window });
  const { size, ...selection } = tournament.options;
  config.selectionStrategy = { tournamentSize: size, ...selection };

  const { probabilities: weights, mutationSd, mutateElite } = config.mutation;
  const mutation = new Mutations({
    none: weights.noMut,
    architecture: weights.archMut,
    newLayer: weights.newLayer,
    parameters: weights.paramsMut,
    activation: weights.actMut,
    hyperparameters: weights.rlHpMut,
    sd: mutationSd,
    mutateElite,
  });
  const used = mutation.optionsFor({ algorithm, source: { network: config.network.module } });
  Object.assign(weights, { noMut: used.none, rlHpMut: used.hyperparameters });
  config.mutation.mutateElite = used.mutateElite;
  if (!isLlmKind(algorithm.kind)) {
    const { architecture: archMut, newLayer, parameters: paramsMut, activation: actMut } = used;
    Object.assign(weights, { archMut, newLayer, paramsMut, actMut });
    config.mutation.mutationSd = used.sd;
  }
  return { tournament, mutation };
}

/** The options that all training functions take, but for the steps between checkpoints, which they name differently. */
export function runOptionsOf({ config, algorithm }: Resolved, { folder, resume, signal, logger, local }: Launch) {
  const { targetScore, seed, workers, device, cluster, overwriteCheckpoints } = config.training;
  const { report = true, ...tracking } = config.tracking;
  const place = local
    ? { workers: 0, device: cluster ? undefined : device }
    : { workers, device, cluster: clusterOf(cluster) };
  const outputs =
    folder === undefined
      ? { verbose: false }
      : { ...tracking, runDir: folder, resume: resume ? folder : undefined, overwriteCheckpoints, report };
  return {
    ...strategiesOf(config, algorithm),
    ...place,
    ...outputs,
    saveElite: folder !== undefined,
    logCsv: folder !== undefined,
    target: targetScore,
    seed,
    signal,
    loggers: [logger],
  };
}
