// The settings that every kind of config has, as a run folder keeps them and as the library takes them.
import { resolve } from 'node:path';
import { Address, type ClusterOptions } from '../../src/cluster/address.js';
import { withoutApiKeys } from '../../src/core/secrets.js';
import type { TrackerOptions } from '../../src/tracking/tracker-options.js';
import { spelled } from '../config/assemble.js';
import type { Resolved } from '../config/resolve.js';
import type { Config } from '../config/schema.js';
import { UsageError } from '../exit.js';
import { REDIS_VARIABLE } from '../flags.js';
import type { Launch, Recipe } from './recipe.js';
import { strategiesOf } from './strategies.js';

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
