// What the commands can do with any kind of config, and the parts of that which the kinds share.
import { resolve } from 'node:path';
import { Address } from '../../src/cluster/address.js';
import { withoutApiKeys } from '../../src/core/secrets.js';
import type { VectorEnv } from '../../src/env/vector-env.js';
import { optionsIn, parseSpec, type RunSpec, trainingFunctionOf } from '../../src/training/spec/spec.js';
import { toFileForm } from '../config/assemble.js';
import type { Resolved } from '../config/resolve.js';
import type { Config } from '../config/schema.js';
import { strategiesOf } from '../config/strategies.js';
import type { OwnCode } from '../own-code.js';

export interface EvalSettings extends OwnCode {
  /** In place of the run's environment or rows. */
  env?: string;
  episodes?: number;
  seed?: number;
  /** Where to write a recording of the first episode. */
  gif?: string;
}

/** A language model that is scored without generating has a mean and metrics alone. */
export interface Scores {
  mean: number;
  std?: number;
  returns?: number[];
  agentMeans?: Record<string, number>;
  infoMeans?: Record<string, number>;
  metrics?: Record<string, number>;
}

/** A config that has been accepted, with its environments or rows open. */
export interface ConfiguredRun {
  /** The config as it is written out: complete, with absolute paths, and with no key or password. */
  document: Record<string, unknown>;
  /** Whether `spec` loads a language model, which may take minutes. */
  loadsModel: boolean;
  /** The config's cluster, which `spec` leaves to its caller, since the URL may come from a variable. */
  cluster: Config['training']['cluster'];
  /** The run's spec, with some options laid over the config's. */
  spec(overrides: object): Promise<RunSpec>;
  /** Scores the agent at `path` as the run scores its members. A game that is only recorded has no scores. */
  evaluate(path: string, settings: EvalSettings): Promise<Scores | undefined>;
  /** In self-play: the game, and the code that the run's agents need. */
  game?: { env: VectorEnv; code: OwnCode };
  close?(): Promise<void>;
}

/** A cluster's settings as a run folder keeps them. A URL that has a password is left out. */
export function recordedCluster(cluster: ConfiguredRun['cluster']): ConfiguredRun['cluster'] {
  if (!cluster) return undefined;
  const { url, root = '.', ...rest } = cluster;
  return { ...rest, url: url && new Address(url).password ? undefined : url, root: resolve(root) };
}

/** The `tracking` section as a run folder keeps it: with absolute paths, and without an API key. */
export function recordedTracking(tracking: Partial<Pick<RunSpec, 'tensorboard' | 'wandbOptions'>>): object {
  const { tensorboard, wandbOptions } = tracking;
  return withoutApiKeys({
    ...tracking,
    tensorboard: typeof tensorboard === 'string' ? resolve(tensorboard) : tensorboard,
    wandbOptions: wandbOptions?.dir ? { ...wandbOptions, dir: resolve(wandbOptions.dir) } : wandbOptions,
  });
}

/** The part of a `ConfiguredRun` that needs no environment or model. `moreOptions` gives what the config lacks. */
export function fromConfig(
  { config, algorithm, schema, selfPlay }: Resolved,
  moreOptions: () => Promise<object>,
): Pick<ConfiguredRun, 'document' | 'cluster' | 'spec'> {
  // This first call writes the strategies' defaults into the config, and the run's own are built from those.
  strategiesOf(config, algorithm);
  const { cluster } = config.training;
  const training = { ...config.training, cluster: recordedCluster(cluster) };
  return {
    document: toFileForm(schema, { ...config, training, tracking: recordedTracking(config.tracking) }) as Record<
      string,
      unknown
    >,
    cluster,
    async spec(overrides) {
      const kind = { ...algorithm, selfPlay };
      const own = {
        ...optionsIn(config, 'file', kind),
        report: config.tracking.report ?? true,
        cluster: undefined,
      };
      const options = { ...own, ...strategiesOf(config, algorithm), ...(await moreOptions()), ...overrides };
      return parseSpec(trainingFunctionOf(kind), kind, options);
    },
  };
}
