import { MultiFrequencySelection, Mutations, PB2Mutations } from 'finch-rl';
import { pythonEnv } from '../../scripts/python-env.mjs';
import type { Attempt, TrainOptions } from './attempt.js';
import { searchWithTpe } from './optuna.js';
import { INTERVAL } from './tasks.js';

export interface Method {
  id: string;
  label: string;
  run(attempt: Attempt): Promise<void>;
}

export const SIZE = 4;

export async function searchAtRandom(attempt: Attempt): Promise<void> {
  for (let trial = 0; !attempt.isOver; trial++)
    await attempt.train([attempt.candidates(trial + 1)[trial]], { totalSteps: attempt.task.trialSteps });
}

export const METHODS: Method[] = [
  {
    id: 'evolution',
    label: 'Evolution',
    run: (attempt) => attempt.train(attempt.candidates(SIZE), { mutation: new Mutations() }),
  },
  { id: 'random', label: 'Random search', run: searchAtRandom },
  { id: 'tpe', label: 'TPE with pruning', run: (attempt) => searchWithTpe(attempt, pythonEnv('evolution')) },
  { id: 'no-selection', label: 'No selection', run: (attempt) => attempt.train(attempt.candidates(SIZE)) },
  { id: 'defaults', label: 'Default values', run: (attempt) => attempt.train(attempt.defaults()) },
];

function unshared(id: string, label: string, strategies: TrainOptions, size = SIZE): Method {
  const run: Method['run'] = (attempt) =>
    attempt.train(attempt.candidates(size), { ...strategies, maxSteps: attempt.task.budget, evoSteps: INTERVAL });
  return { id, label, run };
}

/** Populations that train with `maxSteps`, and so do not share. They run only when they are named. */
export const UNSHARED: Method[] = [
  unshared('unshared', 'Default strategies', { mutation: new Mutations() }),
  unshared('pb2', 'PB2', { mutation: new PB2Mutations() }),
  // Six is the smallest population that multi-frequency selection accepts.
  unshared('multi-frequency', 'Multi-frequency', { tournament: new MultiFrequencySelection() }, 6),
  unshared('small-steps', 'Small steps', {
    mutation: new Mutations({ none: 0.4, architecture: 0.2, parameters: 0.2, hyperparameters: 0.2 }),
  }),
];
