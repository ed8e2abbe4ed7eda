// What the episodes of a race, and those of training, say about each entrant's fitness.
import type { MemberState } from '../../agent/member/state.js';
import { argMax, mean, standardError } from '../../core/statistics.js';
import { sinceTaskChange } from '../../evolution/stall.js';
import type { Entrant } from '../loop/contracts.js';
import type { RunState } from '../loop/run-state.js';
import type { Samples } from './scorer.js';

/** What a training episode counts for, beside a scoring episode. It explores, and comes from an older policy. */
const TRAINING_WEIGHT = 0.5;
/** An earlier race's offset is shrunk towards 0, as if this many more episodes had shown none. */
const OFFSET_PRIOR = 1;

/** An entrant in a race, with its scores on the seeds that all entrants play in the same order. */
export interface Rival extends Entrant<MemberState>, Samples {
  /** The returns of its later training episodes, where those measure the same as scoring does. */
  training: number[];
}

/** Each of the rival's scores less the leader's on the same seeds. */
const gapsOf = (rival: Rival, leader: Rival): number[] => rival.scores.map((score, i) => score - leader.scores[i]);

const leaderOf = (rivals: readonly Rival[]): Rival => rivals[argMax(rivals.map(({ scores }) => mean(scores)))];

/** The rivals that may still be the best: the leader, and up to half of the others, if they are within a standard error. */
export function contenders(rivals: readonly Rival[]): Rival[] {
  const leader = leaderOf(rivals);
  const close = rivals.filter((rival) => {
    const gaps = gapsOf(rival, leader);
    return rival !== leader && (gaps.length === 1 || mean(gaps) + standardError(gaps) > 0);
  });
  return [leader, ...close.sort((a, b) => mean(b.scores) - mean(a.scores)).slice(0, Math.floor(rivals.length / 2))];
}

/** The mean of the returns, less or plus two standard errors. Fewer than `least` returns bound nothing. */
export function boundOf(returns: readonly number[], side: -1 | 1, least = 4): number {
  return returns.length < least ? side * Infinity : mean(returns) + side * 2 * standardError(returns);
}

/** Whether a member's training returns are so far below another's that no scoring would make it the best. */
export function isClearlyWorse({ training }: Rival, members: readonly Rival[]): boolean {
  return members.some((other) => boundOf(other.training, -1) > boundOf(training, 1));
}

/**
 * How much higher fitnesses were than training returns, when members last played scoring episodes. The gap closes as
 * exploration fades, so it never lifts a member above the best fitness of that scoring.
 */
function trainingOffset({ history }: RunState, members: readonly Rival[], scale: number): number {
  const scored = sinceTaskChange(history).findLast((record) =>
    record.members.some(({ metrics }) => metrics.evalEpisodes > 0),
  );
  const gaps = scored?.members
    .map(({ fitness, metrics }) => fitness - scale * metrics.trainReturn)
    .filter(Number.isFinite);
  if (!scored || !gaps?.length) return 0;
  const bestFitness = Math.max(...scored.members.map(({ fitness }) => fitness));
  const bestTraining = Math.max(...members.map(({ training }) => mean(training)).filter(Number.isFinite));
  const episodes = Math.max(...scored.members.map(({ metrics }) => metrics.evalEpisodes ?? 0));
  return (episodes / (episodes + OFFSET_PRIOR)) * Math.min(mean(gaps), Math.max(0, bestFitness - bestTraining));
}

/**
 * Each rival's fitness. A raced one is the leader's mean, less the rival's gap on the seeds that both played. With
 * `blends`, its training returns count too. Training returns alone stand in for a rival that did not play.
 */
export function fitnessesOf(run: RunState, rivals: readonly Rival[], scale: number, blends: boolean): number[] {
  const played = rivals.filter(({ scores, divergence }) => scores.length > 0 && !divergence);
  const most = Math.max(...played.map(({ scores }) => scores.length));
  const leader = leaderOf(played.filter(({ scores }) => scores.length === most));
  const raced = (rival: Rival): number => mean(leader.scores) + mean(gapsOf(rival, leader));
  const offsets = played
    .filter(({ training }) => training.length > 0)
    .map((rival) => raced(rival) - mean(rival.training));
  const offset = offsets.length > 0 ? mean(offsets) : trainingOffset(run, rivals, scale);
  // An offset must not lift a fitness above every return that the generation has seen.
  const highest =
    played.length > 0
      ? rivals.flatMap(({ scores, training }) => scores.concat(training)).reduce((a, b) => Math.max(a, b))
      : Infinity;
  const estimate = (rival: Rival): number => {
    const { scores, training, divergence } = rival;
    if (divergence) return -Infinity;
    if (scores.length === 0) return mean(training) + offset;
    const weight = blends ? TRAINING_WEIGHT * training.length : 0;
    if (weight === 0) return raced(rival);
    return raced(rival) + (weight / (weight + scores.length)) * (mean(training) + offset - raced(rival));
  };
  return rivals.map((rival) => Math.min(highest, estimate(rival)));
}
