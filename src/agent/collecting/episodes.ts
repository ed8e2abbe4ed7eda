import { count, parseOptions, seedSchema, z } from '../../core/options.js';
import { isPromise, type MaybePromise } from '../../core/promise.js';
import { freshSeed, SEED_LIMIT, stream } from '../../core/random.js';
import { mean, standardDeviation } from '../../core/statistics.js';
import { warnOnce } from '../../core/warn.js';
import { type EnvLike, usingEnv } from '../../env/build-env.js';
import type { Info } from '../../env/env.js';
import { episodeMeasures, type TeamInfo } from '../../env/joint-env.js';
import { type Measure, MeasureMeans } from '../../env/measures.js';
import { assertSameSpaces } from '../../env/space-data.js';
import { assertNeedsNoOpponents, type VectorBatch, type VectorEnv } from '../../env/vector-env.js';
import { Actor } from '../acting/actor.js';
import { type Agent, agentSchema } from '../agent.js';
import { Means } from '../learning/updates.js';

/** One evaluation episode. */
export interface Episode {
  /** The sum of the episode's rewards, undiscounted. */
  return: number;
  length: number;
  /** False if the episode was cut off. */
  terminated: boolean;
  /** The `info` of the episode's last step. For a team, by agent. */
  info?: Info;
  /** For a team, each agent's own return. `return` is their sum. */
  agentReturns?: Record<string, number>;
  /** @internal The numbers in `info`, which reach the calling thread even where `info` does not. */
  measures?: Measure[];
}

/** A score from a member's evaluation episodes. Higher is better. */
export type FitnessFunction = (episodes: Episode[]) => MaybePromise<number>;

/** @internal Where nothing else limits an episode, it is cut off here. */
export const EPISODE_CAP = 10_000;

/** @internal */
export function episodeSeeds(episodes: number, seed: number, ...labels: (string | number)[]): number[] {
  const random = stream(seed, 'episodes', ...labels);
  return Array.from({ length: episodes }, () => random.integer(SEED_LIMIT));
}

/** @internal */
interface PlaySettings {
  maxSteps?: number;
  deterministic?: boolean;
  /** Called for each row as its episode starts, and again with the actions after each of its steps. */
  onRow?(row: number, batch: VectorBatch, actions?: Float32Array): void;
}

/** @internal Plays one episode per seed. An episode's result depends on its seed alone, not on the row that it is played in. */
export async function playEpisodes<Hp>(
  player: Agent<Hp> | ((batch: VectorBatch) => MaybePromise<Float32Array>),
  env: VectorEnv,
  seeds: readonly number[],
  { maxSteps, deterministic = true, onRow }: PlaySettings,
): Promise<Episode[]> {
  const actor = typeof player === 'function' ? player : new Actor(player.learner, env.numEnvs, deterministic);
  const cap = maxSteps ?? env.maxEpisodeSteps ?? EPISODE_CAP;
  const episodes = new Array<Episode | undefined>(seeds.length).fill(undefined);
  for (let first = 0; first < seeds.length; first += env.numEnvs) {
    const rows = Math.min(env.numEnvs, seeds.length - first);
    let batch = await env.playOnce(seeds.slice(first, first + rows));
    for (let row = 0; row < rows; row++) {
      if (actor instanceof Actor) actor.startEpisode(row);
      onRow?.(row, batch);
    }
    for (let length = 1, open = rows; open > 0; length++) {
      const actions = actor instanceof Actor ? actor.act(batch.observations, batch.actionMasks) : await actor(batch);
      const stepped = env.step(actions);
      batch = isPromise(stepped) ? await stepped : stepped;
      for (let row = 0; row < rows; row++) {
        if (episodes[first + row]) continue;
        onRow?.(row, batch, actions);
        const ended = batch.terminated[row] || batch.truncated[row];
        if (!ended && length < cap) continue;
        if (!ended && maxSteps === undefined) {
          warnOnce(
            `an episode of ${env.name} did not end and was cut off at ${cap} steps; set maxEpisodeSteps in makeEnv`,
          );
        }
        const team = env.possibleAgents && (batch.infos[row] as TeamInfo);
        const last = team ? team.agents : batch.infos[row];
        const measures = episodeMeasures(batch.infos[row], Boolean(team));
        episodes[first + row] = {
          return: batch.episodeReturns[row],
          length,
          terminated: batch.terminated[row] === 1,
          info: last && { ...last },
          ...(team && { agentReturns: { ...team.returns } }),
          ...(measures.length > 0 && { measures }),
        };
        open--;
      }
    }
  }
  return episodes as Episode[];
}

/** @internal */
export function agentMeansOf(episodes: readonly Episode[]): Record<string, number> {
  const means = new Means();
  for (const { agentReturns = {} } of episodes) means.addAll(agentReturns);
  return means.values;
}

/** @internal The mean of each measure, named by `prefix` and the measure. */
export function infoMeansOf(episodes: readonly Episode[], prefix = ''): Record<string, number> {
  return episodes.reduce((means, { measures }) => means.add(measures), new MeasureMeans()).named(prefix);
}

export interface EvaluateOptions {
  /** Default 10. */
  episodes?: number;
  /** The same seed gives the same episodes, whatever `numEnvs` is. Default: a fresh one. */
  seed?: number;
  /** Cuts episodes off at this length. Default: the environment's limit, or 10,000 with a warning. */
  maxSteps?: number;
  /** Default true. */
  deterministic?: boolean;
}

export interface Evaluation {
  mean: number;
  std: number;
  returns: number[];
  /** For a team, each agent's own mean return. */
  agentMeans?: Record<string, number>;
  /** The mean of each number in the episodes' last `info`, if there is any. True counts as 1, and false as 0. */
  infoMeans?: Record<string, number>;
}

const schema = z.strictObject({
  episodes: count.max(10_000_000).default(10),
  seed: seedSchema.optional(),
  maxSteps: count.optional(),
  deterministic: z.boolean().default(true),
});

/** Plays whole episodes and reports their undiscounted returns. The agent is left as it was. */
export async function evaluate<Hp>(agent: Agent<Hp>, env: EnvLike, options: EvaluateOptions = {}): Promise<Evaluation> {
  parseOptions('evaluate', z.object({ agent: agentSchema }), { agent });
  const { episodes, seed = freshSeed(), ...settings } = parseOptions('evaluate', schema, options);
  const player = agent.withStream(stream(seed, 'evaluate'));
  const played = await usingEnv('evaluate', env, (vector) => {
    assertNeedsNoOpponents('evaluate', vector, agent, 'playMatch');
    assertSameSpaces('the agent', agent, vector.name, vector);
    return playEpisodes(player, vector, episodeSeeds(episodes, seed), settings);
  });
  const returns = played.map((episode) => episode.return);
  return {
    mean: mean(returns),
    std: standardDeviation(returns),
    returns,
    ...(played[0].agentReturns && { agentMeans: agentMeansOf(played) }),
    ...(played.some(({ measures }) => measures) && { infoMeans: infoMeansOf(played) }),
  };
}
