// Warns of settings that are valid, and that do nothing in this run.
import type { Agent } from '../agent/agent.js';
import { warn } from '../core/warn.js';
import { leavesOf } from '../env/spaces.js';
import type { RunState } from './loop/run-state.js';
import type { PreparedRun } from './setup.js';
import type { RunSpec } from './spec/spec.js';

const WANDB_OPTIONS = ['wandbProject', 'wandbEntity', 'wandbRunName', 'wandbApiKey', 'wandbOptions'] as const;

export function warnOfIdleOptions(spec: RunSpec, run: RunState, { schedule, config }: PreparedRun): void {
  const { owner, pop, mutation, tournament, wb } = spec;
  const { algorithm } = pop[0];
  const { hp, search } = run.population[0];
  const { evoSteps, maxSteps } = schedule;
  const rollout = evoSteps * Number(config.groupSize ?? 1);
  const isOnPolicy = algorithm.kind === 'on-policy';
  const isChanged = (name: string): boolean => name in search || hp[name] !== algorithm.defaults[name];
  const hasBoxActions = (): boolean => leavesOf((pop[0] as Agent).actionSpace).some(({ kind }) => kind === 'Box');
  const wandb = WANDB_OPTIONS.filter((name) => spec[name] !== undefined);
  // With totalSteps and no evoSteps, generations lengthen as the run goes on.
  const hasFixedGenerations = spec.totalSteps === undefined || spec.evoSteps !== undefined;
  const idle = [
    isOnPolicy &&
      hasFixedGenerations &&
      Number(hp.learnStep) > rollout &&
      `learnStep, ${hp.learnStep}, has no effect above the ${rollout} steps of a generation. Raise evoSteps`,
    (mutation || tournament) &&
      hasFixedGenerations &&
      evoSteps >= maxSteps &&
      run.history.length === 0 &&
      `selection and mutation have no effect, since evoSteps, ${evoSteps}, leaves the run one generation. Lower it`,
    isOnPolicy && 'maxSeqLen' in search && !hp.recurrent && 'searching maxSeqLen has no effect without recurrent',
    isOnPolicy &&
      isChanged('actionStdInit') &&
      !hasBoxActions() &&
      'actionStdInit has no effect, since no action is a Box',
    wb === undefined &&
      wandb.length > 0 &&
      `${wandb.join(' and ')} ${wandb.length > 1 ? 'have' : 'has'} no effect without wb`,
  ];
  for (const message of idle) if (message) warn(`${owner}: ${message}`);
}
