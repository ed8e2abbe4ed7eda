// The config with which one agent trains on the hyperparameters that a run's elite went through.
import { eliteSchedule } from '../../src/evolution/scheduled.js';
import type { GenerationRecord } from '../../src/evolution/strategy.js';
import type { RunInfo } from '../../src/training/loop/logger.js';
import { snakeCase } from '../config/entry.js';

export const SCHEDULE_HEADER = `# One agent, with the hyperparameters that this run's elite had at each stage. Give it to finch train.
`;

/** `document` is the run's own config. Undefined unless the run has `totalSteps` and evolved some hyperparameter. */
export function scheduleConfig(
  document: Record<string, unknown>,
  config: RunInfo['config'],
  history: readonly GenerationRecord[],
): Record<string, unknown> | undefined {
  const { totalSteps, size, search, tournament, players, groupSize = 1 } = config as Record<string, number>;
  const names = Object.keys(search);
  if (!totalSteps || !tournament || size === 1 || names.length === 0 || history.length === 0) return undefined;
  // A member's opponents are the rest of the population, so its schedule does not carry over to one agent.
  if (players) return undefined;
  const [first, ...points] = eliteSchedule(history, names, groupSize).map(({ steps, values }) => ({
    steps,
    values: Object.fromEntries(Object.entries(values).map(([name, value]) => [snakeCase(name), value])),
  }));
  const { selection_strategy: _selection, tracking: _tracking, ...kept } = document as Record<string, object>;
  const { cluster: _cluster, evo_steps: evoSteps, ...training } = kept.training as Record<string, number>;
  return {
    ...kept,
    algorithm: { ...kept.algorithm, ...first.values },
    training: {
      ...training,
      pop_size: 1,
      total_steps: Math.round((totalSteps * groupSize) / size),
      evo_steps: evoSteps && evoSteps * groupSize,
    },
    mutation: { strategy: 'schedule', rl_hp_selection: {}, points },
  };
}
