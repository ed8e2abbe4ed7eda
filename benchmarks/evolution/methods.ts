import {
  MultiFrequencySelection,
  type MutationOptions,
  Mutations,
  PB2Mutations,
  type TournamentOptions,
  TournamentSelection,
} from 'finch-rl';
import { pythonEnv } from '../../scripts/python-env.mjs';
import type { Attempt } from './attempt.js';
import { searchWithTpe } from './optuna.js';

export interface Method {
  id: string;
  label: string;
  run(attempt: Attempt): Promise<void>;
}

export const SIZE = 4;

function evolution(id: string, label: string, tournament: TournamentOptions, mutation: MutationOptions): Method {
  const run: Method['run'] = (attempt) =>
    attempt.train(attempt.candidates(SIZE), {
      tournament: new TournamentSelection(tournament),
      mutation: new Mutations(mutation),
    });
  return { id, label, run };
}

export async function searchAtRandom(attempt: Attempt): Promise<void> {
  for (let trial = 0; !attempt.isOver; trial++)
    await attempt.train([attempt.candidates(trial + 1)[trial]], { maxSteps: attempt.task.trialSteps });
}

export const METHODS: Method[] = [
  evolution('evolution', 'Evolution', {}, {}),
  { id: 'random', label: 'Random search', run: searchAtRandom },
  { id: 'tpe', label: 'TPE with pruning', run: (attempt) => searchWithTpe(attempt, pythonEnv('bench')) },
  { id: 'no-selection', label: 'No selection', run: (attempt) => attempt.train(attempt.candidates(SIZE)) },
  { id: 'defaults', label: 'Default values', run: (attempt) => attempt.train(attempt.defaults()) },
  {
    id: 'pb2',
    label: 'PB2',
    run: (attempt) => attempt.train(attempt.candidates(SIZE), { mutation: new PB2Mutations() }),
  },
  {
    id: 'multi-frequency',
    label: 'Multi-frequency',
    // Six is the smallest population that multi-frequency selection accepts.
    run: (attempt) => attempt.train(attempt.candidates(6), { tournament: new MultiFrequencySelection() }),
  },
  evolution('small-steps', 'Small steps', {}, { none: 0.4, architecture: 0.2, parameters: 0.2, hyperparameters: 0.2 }),
];

/** Evolution with one default changed. These methods run only on the tuning seeds. */
export const ABLATIONS: Method[] = [
  evolution('size-4', '`size: 4`', { size: 4 }, {}),
  evolution('window-2', '`window: 2`', { window: 2 }, {}),
  evolution('no-grace', '`grace: 0`', { grace: 0 }, {}),
  evolution('no-restart', '`patience: Infinity`', {}, { patience: Infinity }),
  evolution('resample-half', '`resampleRate: 0.5`', {}, { resampleRate: 0.5 }),
  evolution('no-network', '`architecture: 0, parameters: 0`', {}, { architecture: 0, parameters: 0 }),
];
