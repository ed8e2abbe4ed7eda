// Whom each member trains against in a generation.
import type { ReplayTask } from '../../agent/learning/replay-training.js';
import type { MemberState } from '../../agent/member/state.js';
import { stream } from '../../core/random.js';
import { drawWeighted } from '../../core/statistics.js';
import { expectedScore } from '../../games/ratings.js';
import { frozenPolicy } from '../episodes/worker-context.js';
import type { DataSource } from '../loop/contracts.js';
import type { RunState } from '../loop/run-state.js';
import type { RunSpec } from '../spec/spec.js';
import { annealed } from './annealing.js';
import type { GameTask, Opponent } from './jobs.js';
import { archivedName, memberName, RANDOM } from './league.js';

/** Each opponent needs a pass through its own networks in every round, so a member has only a few at a time. */
const OPPONENTS = 3;

export function archivedOpponents({ league }: RunState): Opponent[] {
  return (league?.archive ?? []).map((entry) => ({ name: archivedName(entry), state: entry.state as MemberState }));
}

/** The score that a member is expected to make against each opponent, by the last matches of itself or its parent. */
function expectedScores(run: RunState, { id, parent }: MemberState, opponents: readonly Opponent[]): number[] {
  const { members = [], league } = run.history.at(-1) ?? {};
  const slotOf = (wanted: number | null): number => members.findIndex((member) => member.id === wanted);
  const own = memberName(slotOf(id) < 0 ? slotOf(parent) : slotOf(id));
  return opponents.map(({ name }) => {
    const result = league?.results.find(({ a, b }) => (a === own && b === name) || (a === name && b === own));
    if (result) return result.a === own ? result.score : 1 - result.score;
    return expectedScore((league?.ratings[own] ?? 0) - (league?.ratings[name] ?? 0));
  });
}

/** Prioritised fictitious self-play (Vinyals et al., 2019): an opponent's weight is the square of its score. */
function opponentsOf(run: RunState, member: MemberState, bots: readonly Opponent[]): Opponent[] {
  const scored = run.history.at(-1)?.members;
  const others = (run.population as MemberState[]).flatMap((state, slot) =>
    state.id === member.id || scored?.[slot].fitness === -Infinity ? [] : { name: memberName(slot), state },
  );
  const pool = [...others, ...archivedOpponents(run), ...bots, { name: RANDOM }];
  // Where luck decides most games, all scores are near a half. So they are stretched until the furthest is 0 or 1.
  const leads = expectedScores(run, member, pool).map((score) => score - 0.5);
  const furthest = Math.max(...leads.map(Math.abs)) || 1;
  const weights = leads.map((lead) => (1 - lead / furthest) ** 2 + 1e-4);
  const random = stream(run.seed, 'opponents', member.id, member.steps);
  return Array.from({ length: OPPONENTS }, (): Opponent => {
    const opponent: Opponent = pool[drawWeighted(weights, random.uniform())];
    return { ...opponent, state: opponent.state && frozenPolicy(opponent.state) };
  });
}

export function selfPlaySource(
  { device, opponentShare }: RunSpec,
  bots: readonly Opponent[],
  replayTask?: (run: RunState, step: number, budget: number) => ReplayTask,
): DataSource<MemberState> {
  return {
    train(jobs, run, members, step, budget) {
      const replay = replayTask?.(run, step, budget);
      const plans = members.map((state) => annealed(state, run));
      const states = plans.map(({ state }) => state);
      return jobs.trainEach(states, step, (slot) => {
        const { state, ...settings } = plans[slot];
        const game: GameTask = {
          opponents: opponentsOf(run, state, bots),
          settings: { ...settings, opponentShare: opponentShare as number },
        };
        return { budget, device, replay, game };
      });
    },
  };
}
