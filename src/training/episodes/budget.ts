// How a run with `totalSteps` divides them between training and scoring.
import type { RunState } from '../loop/run-state.js';
import type { RunSpec } from '../spec/spec.js';

/** Until the last generation, scoring takes at most this share of the steps. */
const SCORING_SHARE = 0.08;
/** The share of the budget that is kept back for the last scoring, which chooses the agent to return. */
const RESERVE_SHARE = 0.03;
/** The least steps that a group gathers in a generation. Generations then grow with the steps so far. */
const GROUP_STEPS = 8192;
const GROWTH = 0.1;
/** Generations grow to at most 1/30 of the budget. Long episodes or a costly scoring may lengthen them to 1/8. */
const [USUAL_GENERATIONS, MIN_GENERATIONS] = [30, 8];
/** A scoring whose size the user fixed takes about this share of a generation, unless `evoSteps` is given too. */
const FIXED_SCORING_SHARE = 0.2;

type History = Pick<RunState, 'history'>;

interface BudgetSettings {
  totalSteps: number;
  members: number;
  groupSize: number;
  /** The copies of the environment that each member steps. */
  numEnvs: number;
  evoSteps: number | undefined;
  /** The episodes of a fitness, if the user fixed them. */
  fixedEpisodes: number | undefined;
  /** A guess at an episode's length, for the first generation. */
  episodeLength: number;
}

/** Throws if `totalSteps` is too few for each member to step its `numEnvs` copies once in training and once in scoring. */
export function assertEnoughSteps({ owner, pop, totalSteps }: RunSpec, numEnvs: number): void {
  if (totalSteps === undefined || totalSteps >= 2 * pop.length * numEnvs) return;
  throw new RangeError(
    `${owner}: totalSteps, ${totalSteps}, is too few for ${pop.length} members to train and be scored`,
  );
}

export class StepBudget {
  constructor(readonly settings: BudgetSettings) {}

  /** The steps that are left once each member has trained for `step` steps, before that generation's scoring. */
  left(run: History, step: number): number {
    return this.settings.totalSteps - step * this.settings.members - scoringStepsOf(run);
  }

  /** The steps that are kept back for the last scoring. */
  reserve(run: History): number {
    return Math.max(RESERVE_SHARE * this.settings.totalSteps, this.leastScoring(run));
  }

  /** Whether the generation that ends at `step` is the last. */
  isLast(run: History, step: number): boolean {
    const { members, numEnvs } = this.settings;
    return this.left(run, step) <= this.reserve(run) + members * numEnvs;
  }

  /** The steps that the scoring of the generation that ends at `step` may take. What one leaves, the next may use. */
  allowance(run: History, step: number): number {
    if (this.isLast(run, step)) return this.left(run, step);
    const earned = (SCORING_SHARE / (1 - SCORING_SHARE)) * step * this.settings.members;
    return Math.min(earned - scoringStepsOf(run), this.left(run, step) - this.reserve(run));
  }

  /** About how many steps each member will have trained when the run ends. */
  expectedSteps(run: History, step: number): number {
    const training = (1 - SCORING_SHARE) * (this.left(run, step) - this.reserve(run));
    return step + Math.max(0, Math.round(training / this.settings.members));
  }

  /** Each member's steps in the generation that starts at `step`. If too few are left for two, it takes them all. */
  generationSteps(run: History, step: number): number {
    const { members, numEnvs, evoSteps = this.defaultSteps(run, step) } = this.settings;
    const left = this.left(run, step);
    const free = Math.max(left - this.reserve(run), left / 4) / members;
    const isLast = free < 1.5 * evoSteps + this.leastScoring(run) / members;
    return Math.max(1, isLast ? Math.floor(free / numEnvs) : Math.ceil(evoSteps / numEnvs)) * numEnvs;
  }

  /** The longest mean length that a member's episodes had in the last generation. */
  episodeLength({ history }: History): number {
    const lengths = history
      .at(-1)
      ?.members.flatMap(({ metrics }) => [metrics.trainLength ?? 0, metrics.evalLength ?? 0]);
    return Math.max(0, ...(lengths ?? [])) || this.settings.episodeLength;
  }

  private leastScoring(run: History): number {
    const { members, fixedEpisodes = 1 } = this.settings;
    return (members + 1) * fixedEpisodes * this.episodeLength(run);
  }

  private defaultSteps(run: History, step: number): number {
    const { totalSteps, members, groupSize, numEnvs, fixedEpisodes } = this.settings;
    const wanted = Math.max(
      GROUP_STEPS / groupSize,
      Math.min(GROWTH * step, totalSteps / USUAL_GENERATIONS / members),
      // Most environments start afresh in each generation, and members must see episodes end.
      1.5 * numEnvs * this.episodeLength(run),
      fixedEpisodes ? this.leastScoring(run) / FIXED_SCORING_SHARE / members : 0,
    );
    return Math.min(wanted, totalSteps / MIN_GENERATIONS / members);
  }
}

function scoringStepsOf({ history }: History): number {
  const last = history.at(-1);
  return last ? last.totalSteps - last.steps : 0;
}
