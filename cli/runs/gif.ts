import type { Agent } from '../../src/agent/agent.js';
import { EPISODE_CAP, episodeSeeds } from '../../src/agent/collecting/episodes.js';
import { stream } from '../../src/core/random.js';
import type { VectorEnv } from '../../src/env/vector-env.js';
import { recordGif } from '../../src/node/report/gif.js';
import { episodeOf, gameOf } from '../../src/node/report/record-episode.js';
import { assertWritable, writeAtomically } from '../../src/storage/files.js';
import { asUsage, UsageError } from '../exit.js';
import { printStatus } from '../output.js';

interface GifSettings {
  path: string;
  seed: number;
  maxSteps: number | undefined;
  isGame: boolean;
}

/** Records the first episode that `evaluate` plays with this seed, or a game with the agent in every seat. */
export async function writeGif(agent: Agent, env: VectorEnv, settings: GifSettings): Promise<void> {
  const { path, seed, maxSteps, isGame } = settings;
  if (!env.render)
    throw new UsageError(
      `--gif: ${env.name} has no render() method. A Python environment needs the option render_mode: rgb_array or ansi`,
    );
  await asUsage(() => assertWritable('--gif', path));
  const player = agent.withStream(stream(seed, 'evaluate'));
  const playback = isGame ? gameOf(player, env, seed) : episodeOf(player, env, episodeSeeds(1, seed)[0]);
  // A game's table applies the time limit itself.
  const limit = isGame ? Infinity : (maxSteps ?? env.maxEpisodeSteps ?? EPISODE_CAP);
  await writeAtomically(path, [await recordGif(playback, env, limit)]);
  printStatus(`recorded ${isGame ? 'a game with the agent in every seat' : 'the first episode'} in ${path}`);
}
