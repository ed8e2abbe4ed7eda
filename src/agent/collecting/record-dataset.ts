import { count, matching, parseOptions, pathSchema, seedSchema, signalSchema, z } from '../../core/options.js';
import { platform } from '../../core/platform.js';
import type { MaybePromise } from '../../core/promise.js';
import { freshSeed, type Random, stream } from '../../core/random.js';
import { assertInSpace, assertLegal } from '../../data/check.js';
import { minariIdSchema } from '../../data/minari-id.js';
import { datasetWriter, type RecordedEpisode, type Recording, transitionsOf } from '../../data/recorded.js';
import type { OfflineData } from '../../data/types.js';
import { type EnvLike, usingEnv } from '../../env/build-env.js';
import type { Info } from '../../env/env.js';
import { readValue, writerFor } from '../../env/flat.js';
import { assertSameSpaces } from '../../env/space-data.js';
import { assertNeedsNoOpponents, type VectorBatch, type VectorEnv } from '../../env/vector-env.js';
import { type Agent, agentSchema } from '../agent.js';
import { episodeSeeds, playEpisodes } from './episodes.js';

export interface RecordDatasetOptions {
  /** The folder to make. Without this or `minariDatasetId`, the dataset stays in memory. */
  path?: string | URL;
  /** Saves into the local Minari store under this id, such as `cartpole/expert-v0`. */
  minariDatasetId?: string;
  /** Default 10. */
  episodes?: number;
  /** The same seed gives the episodes that `evaluate` plays with it. Default: a fresh one. */
  seed?: number;
  /** For an agent. Default true. */
  deterministic?: boolean;
  /** Cuts episodes off at this length. Default: the environment's limit, or 10,000 with a warning. */
  maxSteps?: number;
  /** Replaces a dataset that is already there. Default false. */
  overwrite?: boolean;
  /** Stops recording, writes nothing, and rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** Chooses an action, at once or in a promise. Draw any randomness from `random`. */
type PlayerFunction = (observation: never, info: Info, random: Random) => unknown;

const OWNER = 'recordDataset';
const schema = z.strictObject({
  path: pathSchema.optional(),
  minariDatasetId: minariIdSchema.optional(),
  episodes: count.max(10_000_000).default(10),
  seed: seedSchema.optional(),
  deterministic: z.boolean().optional(),
  maxSteps: count.optional(),
  overwrite: z.boolean().default(false),
  signal: signalSchema.optional(),
});
const playerSchema = matching(
  'an agent that acts in an environment, or a function from an observation to an action',
  (value) => typeof value === 'function' || agentSchema.safeParse(value).success,
);

type Settings = z.output<typeof schema>;

/** Lets a function act in the first row of an environment. */
function chooserOf(
  player: PlayerFunction,
  env: VectorEnv,
  seed: number,
): (batch: VectorBatch) => Promise<Float32Array> {
  const { observationSpace, actionSpace, numEnvs } = env;
  const name = `${OWNER}: the player's action`;
  const [write, random] = [writerFor(actionSpace, name), stream(seed, 'player')];
  const actions = new Float32Array(numEnvs * actionSpace.size);
  const own = actions.subarray(0, actionSpace.size);
  return async ({ observations, infos, actionMasks }) => {
    write(await player(readValue(observationSpace, observations, 0) as never, infos[0] ?? {}, random), actions, 0);
    assertInSpace(name, own, actionSpace, true, 'Clip it in the player');
    assertLegal(name, own, actionMasks, actionSpace);
    return actions;
  };
}

/** Plays one episode per seed, each in a row of its own. */
async function playRound<Hp>(
  player: Agent<Hp> | ((batch: VectorBatch) => MaybePromise<Float32Array>),
  env: VectorEnv,
  seeds: readonly number[],
  { deterministic, maxSteps, signal }: Settings,
): Promise<RecordedEpisode[]> {
  const rowOf = (flat: Float32Array, row: number): Float32Array =>
    flat.slice((row * flat.length) / env.numEnvs, ((row + 1) * flat.length) / env.numEnvs);
  const episodes = seeds.map((seed): Omit<RecordedEpisode, 'terminated'> => {
    return { seed, observations: [], actions: [], rewards: [], masks: [], masked: false };
  });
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
  const check = (): void => signal?.throwIfAborted();
  env.onStep = () => (steps++ % 256 === 0 ? platform.get().nextTurn().then(check) : check());
  const played = await playEpisodes(player, env, seeds, { deterministic, maxSteps, onRow }).finally(() => {
    env.onStep = undefined;
  });
  return episodes.map((episode, row) => ({ ...episode, terminated: played[row].terminated }));
}

/**
 * Plays whole episodes with an agent, which is left as it was, or with a function. Resolves to the transitions or, given
 * a `path` or a `minariDatasetId`, saves them as a Minari dataset.
 */
export function recordDataset<Hp>(
  player: Agent<Hp> | PlayerFunction,
  env: EnvLike,
  options?: RecordDatasetOptions & { path?: undefined; minariDatasetId?: undefined },
): Promise<OfflineData>;
export function recordDataset<Hp>(
  player: Agent<Hp> | PlayerFunction,
  env: EnvLike,
  options: RecordDatasetOptions,
): Promise<Recording>;
export async function recordDataset(
  player: Agent | PlayerFunction,
  env: EnvLike,
  options: RecordDatasetOptions = {},
): Promise<Recording | OfflineData> {
  parseOptions(OWNER, z.object({ agent: playerSchema }), { agent: player });
  const settings = parseOptions(OWNER, schema, options);
  const { path, minariDatasetId, overwrite, seed = freshSeed() } = settings;
  const isSaved = (path ?? minariDatasetId) !== undefined;
  if (overwrite && !isSaved) throw new TypeError(`${OWNER}: overwrite needs path or minariDatasetId`);
  if (typeof player === 'function' && settings.deterministic !== undefined)
    throw new TypeError(`${OWNER}: deterministic applies to an agent, not to a function`);
  const write = isSaved && (await datasetWriter.get()(settings));
  const actor = typeof player === 'function' ? player : player.withStream(stream(seed, 'evaluate'));
  const seeds = episodeSeeds(settings.episodes, seed);
  return usingEnv(OWNER, env, async (vector) => {
    if (typeof actor === 'function') assertNeedsNoOpponents(OWNER, vector, vector, 'playMatch');
    else assertSameSpaces('the agent', actor, vector.name, vector);
    // A function gets one episode after another, so that it may keep state, or be a person at a keyboard.
    const rows = typeof actor === 'function' ? 1 : vector.numEnvs;
    async function* play(): AsyncGenerator<RecordedEpisode> {
      for (let first = 0; first < seeds.length; first += rows) {
        const chooser = typeof actor === 'function' ? chooserOf(actor, vector, seeds[first]) : actor;
        yield* await playRound(chooser, vector, seeds.slice(first, first + rows), settings);
      }
    }
    if (write) {
      const { observationSpace, actionSpace, name } = vector;
      const algorithm = typeof actor === 'function' ? 'function' : actor.algorithm.name;
      const description = `Episodes of ${name}, played by a ${typeof actor === 'function' ? algorithm : `Finch ${algorithm} agent`}.`;
      return write({ observationSpace, actionSpace, algorithm, description }, play());
    }
    const episodes: RecordedEpisode[] = [];
    for await (const episode of play()) episodes.push(episode);
    return transitionsOf(episodes, vector);
  });
}
