// How a worker trains and scores members that play a game.

import { Agent, type AgentCode } from '../../agent/agent.js';
import type { ReplayTask } from '../../agent/learning/replay-training.js';
import { Means } from '../../agent/learning/updates.js';
import { assertFiniteWeights, type MemberState } from '../../agent/member/state.js';
import type { MaybePromise } from '../../core/promise.js';
import { type Random, stream } from '../../core/random.js';
import { sum } from '../../core/statistics.js';
import { EVAL_INFO, MeasureMeans, measuresIn, TRAIN_INFO } from '../../env/measures.js';
import { playGames, rotatingFixtures } from '../../games/match.js';
import { AgentMover, type BotFunction, botMover, chooseAtRandom, type Mover, randomMover } from '../../games/movers.js';
import { SelfPlay, type SelfPlaySettings } from '../../games/self-play.js';
import { learnFromReplay, learnFromRollouts } from '../../games/self-play-training.js';
import type { Table } from '../../games/table.js';
import { followingSchedules } from '../hp-schedules.js';
import type { Advance, Job, Trained } from '../jobs/job.js';

/** A frozen policy, one of the user's `opponents` by its index, or with neither the random player. */
export interface Opponent {
  name: string;
  state?: MemberState;
  bot?: number;
}

export interface GameTask {
  opponents: Opponent[];
  /** In training. */
  settings?: SelfPlaySettings;
  /** In scoring: the games against each opponent, and a seed that all of the generation's matches share. */
  match?: { games: number; seed: number };
}

/** What a worker has loaded: the members' code, and for each of the user's `opponents` its function or its agent's code. */
export interface GameCode {
  source: AgentCode;
  bots?: (BotFunction | AgentCode)[];
}

/** A match's games, and the sum over them of the member's return less the mean of the other players'. */
export interface MatchTotals {
  games: number;
  margin: number;
  largestMargin: number;
}

type GameJob = Job<MemberState> & { game: GameTask; replay?: ReplayTask };

/** A value-based agent makes this share of its moves at random, or all its games against another would be the same. */
const GREEDY_NOISE = 0.05;

function moverOf({ name, state, bot }: Opponent, code: GameCode, random: Random): Mover {
  const source = (bot !== undefined && code.bots?.[bot]) || code.source;
  if (typeof source === 'function') return botMover(source, name, random);
  if (!state) return randomMover(random);
  const agent = new Agent(source, { ...state, random: random.getState() });
  const mover = new AgentMover(agent, state.replay !== undefined);
  if (!state.replay) return mover;
  return {
    choose(tables) {
      mover.choose(tables);
      for (const table of tables) if (random.uniform() < GREEDY_NOISE) chooseAtRandom(table, random);
    },
  };
}

export async function trainOnGames(
  job: GameJob,
  code: GameCode,
  tables: readonly Table[],
  report: Advance,
): Promise<Trained> {
  const { state, budget, replay, game } = job;
  assertFiniteWeights(state);
  const agent = new Agent(code.source, state);
  const set = agent.learner.setNumericHp.bind(agent.learner);
  const advance = followingSchedules(job, state, code.source.algorithm, set, report);
  const opponents = game.opponents.map((opponent, i) =>
    moverOf(opponent, code, stream(state.seed, 'opponent', state.id, state.steps, i)),
  );
  const means = new Means();
  const experience = await agent.learner.onDevice(job.device, async () => {
    const games = new SelfPlay(agent, tables, opponents, game.settings as SelfPlaySettings);
    await games.start();
    const training = { agent, games, tables: tables.length, budget, means, advance };
    const gathered = await (replay ? learnFromReplay(training, replay) : learnFromRollouts(training));
    // On-policy training ends by restoring the learning rate that it began with, which a schedule has since moved.
    await advance(0);
    if (games.games > 0) means.add('trainLength', games.gameMoves / games.games);
    means.addAll(games.measures.named(TRAIN_INFO));
    return gathered;
  });
  return { state: agent.state, metrics: means.values, experience, carried: means.values.trainLength };
}

export async function playMatches(
  { state, game }: GameJob,
  code: GameCode,
  tables: readonly Table[],
  pause: () => MaybePromise<void>,
): Promise<{ matches: MatchTotals[]; moves: number; metrics: Record<string, number> }> {
  const { games, seed } = game.match as NonNullable<GameTask['match']>;
  const { players } = tables[0].game;
  assertFiniteWeights(state);
  const own = moverOf({ name: 'the member', state }, code, stream(seed, 'member', state.id, state.steps));
  const fixtures = game.opponents.flatMap((opponent) => {
    const other = moverOf(opponent, code, stream(seed, 'opponent', state.id, state.steps, opponent.name));
    return rotatingFixtures([own, other], players, games, stream(seed, 'games'));
  });
  const measures = new MeasureMeans();
  const played = await playGames(tables, fixtures, { pause, onEnd: ({ turn }) => measures.add(measuresIn(turn.info)) });
  const matches = game.opponents.map((_, i) => {
    const margins = played
      .slice(i * games, (i + 1) * games)
      .map(({ returns }, index) => (players * returns[index % players] - sum(returns)) / (players - 1));
    return {
      games,
      margin: sum(margins),
      largestMargin: margins.reduce((most, each) => Math.max(most, Math.abs(each)), 0),
    };
  });
  return { matches, moves: sum(played.map(({ moves }) => moves)), metrics: measures.named(EVAL_INFO) };
}
