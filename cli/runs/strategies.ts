// A config's selection and mutation. Their defaults are written into it, so that a run folder's copy keeps its meaning.
import type { AlgorithmBase } from '../../src/agent/algorithm/definition.js';
import { isLlmKind } from '../../src/agent/algorithm/llm-definition.js';
import { MultiFrequencySelection } from '../../src/evolution/multi-frequency.js';
import { Mutations } from '../../src/evolution/mutations.js';
import { PB2Mutations } from '../../src/evolution/pb2.js';
import { TournamentSelection } from '../../src/evolution/tournament.js';
import type { Config } from '../config/schema.js';
import { UsageError } from '../exit.js';

/** AgileRL's ratios for a number of sub-populations: 1, 5, 10 and so on. */
function usualIntervals(count: number): number[] {
  return Array.from({ length: count }, (_, i) => 5 * i || 1);
}

function multiFrequencyOf({ selectionStrategy: keys, training }: Config): MultiFrequencySelection {
  const { nSubpopulations, evolutionFrequencyRatios: intervals = usualIntervals(nSubpopulations ?? 2) } = keys;
  if (intervals.length !== (nSubpopulations ?? intervals.length)) {
    throw new UsageError(
      `selection_strategy.evolution_frequency_ratios has ${intervals.length} ratios, but n_subpopulations is ${nSubpopulations}`,
    );
  }
  const { nWinners, nSurvivors, nOpenForMigration, nLosers } = keys;
  const selection = new MultiFrequencySelection({
    intervals,
    winners: nWinners,
    survivors: nSurvivors,
    open: nOpenForMigration,
  });
  const { size, winners, survivors, open, losers } = selection.bracketsFor(training.popSize ?? 0);
  if (losers !== (nLosers ?? losers)) {
    throw new UsageError(
      `selection_strategy.n_losers is ${nLosers}, but the other brackets leave ${losers} of a sub-population of ${size}`,
    );
  }
  Object.assign(keys, {
    evolutionFrequencyRatios: intervals,
    nWinners: winners,
    nSurvivors: survivors,
    nOpenForMigration: open,
  });
  return selection;
}

function tournamentOf({ selectionStrategy: keys }: Config): TournamentSelection {
  const { tournamentSize, elitism, window, grace } = keys;
  const tournament = new TournamentSelection({ size: tournamentSize, elitism, window, grace });
  const { size, ...rest } = tournament.options;
  Object.assign(keys, { tournamentSize: size, ...rest });
  return tournament;
}

function pb2Of({ mutation: keys }: Config): PB2Mutations {
  const mutation = new PB2Mutations({ exploration: keys.exploration, memory: keys.memory });
  Object.assign(keys, mutation.options);
  return mutation;
}

function mutationsOf({ mutation: keys, network }: Config, algorithm: AlgorithmBase): Mutations {
  const { probabilities: weights, mutationSd, mutateElite, resampleRate, resampleSd, patience } = keys;
  const mutation = new Mutations({
    none: weights.noMut,
    architecture: weights.archMut,
    newLayer: weights.newLayer,
    parameters: weights.paramsMut,
    activation: weights.actMut,
    hyperparameters: weights.rlHpMut,
    resample: weights.resampleMut,
    sd: mutationSd,
    ...{ mutateElite, resampleRate, resampleSd, patience },
  });
  const used = mutation.optionsFor({ algorithm, source: { network: network.module } });
  Object.assign(weights, { noMut: used.none, rlHpMut: used.hyperparameters, resampleMut: used.resample });
  for (const name of ['mutateElite', 'resampleRate', 'resampleSd', 'patience'] as const)
    Reflect.set(keys, name, used[name]);
  if (!isLlmKind(algorithm.kind)) {
    const { architecture: archMut, newLayer, parameters: paramsMut, activation: actMut } = used;
    Object.assign(weights, { archMut, newLayer, paramsMut, actMut });
    keys.mutationSd = used.sd;
  }
  return mutation;
}

/** Each run needs its own, as they keep state. */
export function strategiesOf(
  config: Config,
  algorithm: AlgorithmBase,
): { tournament?: TournamentSelection | MultiFrequencySelection; mutation?: Mutations | PB2Mutations } {
  if (config.training.hpo === false) return {};
  return {
    tournament:
      config.selectionStrategy.strategy === 'multi_frequency' ? multiFrequencyOf(config) : tournamentOf(config),
    mutation: config.mutation.strategy === 'pb2' ? pb2Of(config) : mutationsOf(config, algorithm),
  };
}
