// How a self-play run divides its moves among generations, and between training and matches.
import { assertEnoughSteps } from '../episodes/budget.js';
import type { RunState } from '../loop/run-state.js';
import type { Schedule } from '../loop/schedule.js';
import type { RunSpec } from '../spec/spec.js';

/** Matches take this many moves for each move of training. */
export const SCORING_RATIO = 0.12;
/** A generation has this share of a member's steps so far, within these limits. */
const GROWTH = 0.1;
const [MIN_STEPS, MAX_STEPS] = [32_768, 262_144];
const MIN_GENERATIONS = 8;
/** Open games are dropped when a generation ends, so it lasts for this many games at each table. */
const GAMES_PER_TABLE = 4;

export function scheduleOf(spec: RunSpec, tables: number): Schedule {
  assertEnoughSteps(spec, tables);
  const { pop, totalSteps, maxSteps, evoSteps } = spec;
  const stepsPerMove = pop.length * (1 + SCORING_RATIO);
  const expected = maxSteps ?? Math.ceil((totalSteps as number) / stepsPerMove);
  const withinBudget = ({ history }: Pick<RunState, 'history'>, step: number): number => {
    const last = history.at(-1);
    const lengths = last?.members.map(({ metrics }) => metrics.trainLength ?? metrics.evalLength ?? 0) ?? [];
    const usual = Math.max(
      MIN_STEPS,
      Math.min(MAX_STEPS, GROWTH * step),
      GAMES_PER_TABLE * tables * Math.max(0, ...lengths),
    );
    const wanted = evoSteps ?? Math.min(usual, expected / MIN_GENERATIONS);
    if (totalSteps === undefined) return Math.ceil(Math.min(wanted, expected - step) / tables) * tables;
    const left = (totalSteps - (last?.totalSteps ?? 0)) / stepsPerMove;
    return Math.max(1, left < 1.5 * wanted ? Math.floor(left / tables) : Math.ceil(wanted / tables)) * tables;
  };
  return { maxSteps: expected, evoSteps: withinBudget({ history: [] }, 0), totalSteps, withinBudget };
}
