import { readdir } from 'node:fs/promises';
import { basename, resolve } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { type Agent, agentSchema } from '../agent/agent.js';
import { episodeSeeds, playEpisodes } from '../agent/collecting/episodes.js';
import { count, parseOptions, pathSchema, seedSchema, signalSchema, z } from '../core/options.js';
import { freshSeed, stream } from '../core/random.js';
import { messageOf } from '../core/text.js';
import { dataFolderOf } from '../data/minari.js';
import { minariIdSchema } from '../data/minari-id.js';
import { minariStoreFolder } from '../data/minari-store.js';
import { type RecordedEpisode, writeMinari } from '../data/minari-writer.js';
import { type EnvLike, usingEnv } from '../env/build-env.js';
import { assertSameSpaces } from '../env/space-data.js';
import type { VectorBatch, VectorEnv } from '../env/vector-env.js';
import { writeFolderAtomically } from '../storage/staging.js';

export interface RecordDatasetOptions {
  /** The folder to make. Give this or `minariDatasetId`. */
  path?: string | URL;
  /** Saves into the local Minari store under this id, such as `cartpole/expert-v0`. */
  minariDatasetId?: string;
  /** Default 10. */
  episodes?: number;
  /** The same seed gives the episodes that `evaluate` plays with it. Default: a fresh one. */
  seed?: number;
  /** Default true. */
  deterministic?: boolean;
  /** Cuts episodes off at this length. Default: the environment's limit, or 10,000 with a warning. */
  maxSteps?: number;
  /** Replaces a dataset that is already there. Default false. */
  overwrite?: boolean;
  /** Stops recording, writes nothing, and rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface Recording {
  /** The dataset's folder. */
  path: string;
  episodes: number;
  steps: number;
}

const schema = z.strictObject({
  path: pathSchema.optional(),
  minariDatasetId: minariIdSchema.optional(),
  episodes: count.max(10_000_000).default(10),
  seed: seedSchema.optional(),
  deterministic: z.boolean().default(true),
  maxSteps: count.optional(),
  overwrite: z.boolean().default(false),
  signal: signalSchema.optional(),
});

type Settings = z.output<typeof schema>;

/** Plays one episode per seed, each in a row of its own. */
async function playRound<Hp>(
  agent: Agent<Hp>,
  env: VectorEnv,
  seeds: readonly number[],
  { deterministic, maxSteps, signal }: Settings,
): Promise<RecordedEpisode[]> {
  const rowOf = (flat: Float32Array, row: number): Float32Array =>
    flat.slice((row * flat.length) / env.numEnvs, ((row + 1) * flat.length) / env.numEnvs);
  const episodes = seeds.map((seed) => ({
    seed,
    observations: [] as Float32Array[],
    actions: [] as Float32Array[],
    rewards: [] as number[],
    masks: [] as Float32Array[],
    masked: false,
  }));
  // A row stops stepping once its episode ends, so its observation is then the episode's true last one.
  const onRow = (row: number, batch: VectorBatch, actions?: Float32Array): void => {
    const episode = episodes[row];
    episode.observations.push(rowOf(batch.observations, row));
    episode.masks.push(rowOf(batch.actionMasks, row));
    episode.masked ||= Boolean(batch.infos[row]?.actionMask);
    if (!actions) return;
    episode.actions.push(rowOf(actions, row));
    episode.rewards.push(batch.rewards[row]);
  };
  // A signal can only fire while the event loop has its turn.
  let steps = 0;
  env.onStep = () =>
    steps++ % 256 === 0 ? setImmediate().then(() => signal?.throwIfAborted()) : signal?.throwIfAborted();
  const played = await playEpisodes(agent, env, seeds, { deterministic, maxSteps, onRow }).finally(() => {
    env.onStep = undefined;
  });
  return episodes.map(({ masked, masks, ...episode }, row) => ({
    ...episode,
    masks: masked ? masks : undefined,
    terminated: played[row].terminated,
  }));
}

/** Even `overwrite` removes nothing but a dataset, so a mistyped path can't cost a folder of other files. */
async function assertFree(path: string, overwrite: boolean): Promise<void> {
  const names = await readdir(path).catch((error: NodeJS.ErrnoException): string[] => {
    if (error.code === 'ENOENT') return [];
    const reason = error.code === 'ENOTDIR' ? 'a file is in the way of the folder' : messageOf(error);
    throw new Error(`recordDataset: cannot write ${path}: ${reason}`, { cause: error });
  });
  if (names.length === 0) return;
  if (names.some((name) => name !== 'data' && !name.startsWith('.DS_')) || !dataFolderOf(path)) {
    throw new Error(`recordDataset: ${path} holds files that are no part of a Minari dataset. Choose another path`);
  }
  if (!overwrite) throw new Error(`recordDataset: ${path} already holds a dataset. Set overwrite: true to replace it`);
}

/** Minari needs an id with a version, even for a dataset outside its store. */
function idOf(path: string): string {
  const name = basename(path).replace(/[^\w-]/g, '_');
  return minariIdSchema.safeParse(name).success ? name : `${name}-v0`;
}

/** Plays whole episodes and saves them as a Minari dataset. The agent is left as it was. */
export async function recordDataset<Hp>(
  agent: Agent<Hp>,
  env: EnvLike,
  options: RecordDatasetOptions,
): Promise<Recording> {
  parseOptions('recordDataset', z.object({ agent: agentSchema }), { agent });
  const settings = parseOptions('recordDataset', schema, options);
  const { minariDatasetId: id, seed = freshSeed(), overwrite } = settings;
  const given = id === undefined ? settings.path : settings.path === undefined && minariStoreFolder(id);
  if (!given) throw new TypeError('recordDataset: give either path or minariDatasetId');
  const path = resolve(given);
  await assertFree(path, overwrite);
  const player = agent.withStream(stream(seed, 'evaluate'));
  const seeds = episodeSeeds(settings.episodes, seed);
  const totals = await usingEnv('recordDataset', env, (vector) => {
    assertSameSpaces('the agent', agent, vector.name, vector);
    async function* play(): AsyncGenerator<RecordedEpisode> {
      for (let first = 0; first < seeds.length; first += vector.numEnvs) {
        yield* await playRound(player, vector, seeds.slice(first, first + vector.numEnvs), settings);
      }
    }
    const { observationSpace, actionSpace, name } = vector;
    const algorithm = agent.algorithm.name;
    const description = `Episodes of ${name}, played by a Finch ${algorithm} agent.`;
    const dataset = { id: id ?? idOf(path), observationSpace, actionSpace, algorithm, description };
    return writeFolderAtomically(path, overwrite, (folder) => writeMinari(folder, dataset, play()));
  });
  return { path, ...totals };
}
