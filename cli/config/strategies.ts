// A config's selection and mutation, whose keys are AgileRL's names for the strategies' options.
import type { AlgorithmBase } from '../../src/agent/algorithm/definition.js';
import { setAt, valueAt } from '../../src/core/overrides.js';
import { MultiFrequencySelection } from '../../src/evolution/multi-frequency.js';
import { Mutations } from '../../src/evolution/mutations.js';
import { SCOPES } from '../../src/training/spec/options.js';
import { forSharing, strategyFrom } from '../../src/training/spec/strategies.js';
import { UsageError } from '../exit.js';
import type { Config } from './schema.js';

/** For each strategy: its section, the key there of each of its options, and any keys that only check those. */
export const STRATEGY_KEYS: Record<string, { section: string; keys: Record<string, string>; checks?: string[] }> = {
  tournament: {
    section: 'selectionStrategy',
    keys: { size: 'tournamentSize', elitism: 'elitism', window: 'window', grace: 'grace' },
  },
  multi_frequency: {
    section: 'selectionStrategy',
    keys: {
      intervals: 'evolutionFrequencyRatios',
      winners: 'nWinners',
      survivors: 'nSurvivors',
      open: 'nOpenForMigration',
    },
    checks: ['nSubpopulations', 'nLosers'],
  },
  random: {
    section: 'mutation',
    keys: {
      none: 'probabilities.noMut',
      architecture: 'probabilities.archMut',
      newLayer: 'probabilities.newLayer',
      parameters: 'probabilities.paramsMut',
      activation: 'probabilities.actMut',
      hyperparameters: 'probabilities.rlHpMut',
      resample: 'probabilities.resampleMut',
      sd: 'mutationSd',
      ...{ mutateElite: 'mutateElite', resampleRate: 'resampleRate', resampleSd: 'resampleSd', patience: 'patience' },
    },
  },
  pb2: { section: 'mutation', keys: { exploration: 'exploration', memory: 'memory' } },
  schedule: { section: 'mutation', keys: { points: 'points' } },
};

const NETWORK_OPTIONS = ['architecture', 'newLayer', 'parameters', 'activation', 'sd'];

/** Without ratios, a file has AgileRL's for its number of sub-populations: 1, 5, 10 and so on. */
function completeRatios({ selectionStrategy: keys }: Config): void {
  keys.evolutionFrequencyRatios ??= Array.from({ length: keys.nSubpopulations ?? 2 }, (_, i) => 5 * i || 1);
  const { length } = keys.evolutionFrequencyRatios;
  if (length === (keys.nSubpopulations ?? length)) return;
  throw new UsageError(
    `selection_strategy.evolution_frequency_ratios has ${length} ratios, but n_subpopulations is ${keys.nSubpopulations}`,
  );
}

/** A strategy's options with their defaults, as they apply to the config's population. */
function effectiveOptions(strategy: object, config: Config, algorithm: AlgorithmBase): object {
  if (strategy instanceof Mutations)
    return strategy.optionsFor({ algorithm, source: { network: config.network.module } });
  if (!(strategy instanceof MultiFrequencySelection)) return Reflect.get(strategy, 'options');
  const brackets = strategy.bracketsFor(config.training.popSize ?? 0);
  const { nLosers = brackets.losers } = config.selectionStrategy;
  if (nLosers === brackets.losers) return { ...strategy.options, ...brackets };
  throw new UsageError(
    `selection_strategy.n_losers is ${nLosers}, but the other brackets leave ${brackets.losers} of a sub-population of ${brackets.size}`,
  );
}

/** Builds the config's strategies. Their defaults are written into it, so that a run folder's copy keeps its meaning. */
export function strategiesOf(config: Config, algorithm: AlgorithmBase): { tournament?: object; mutation?: object } {
  if (config.training.hpo === false) return {};
  if (config.selectionStrategy.strategy === 'multi_frequency') completeRatios(config);
  const build = (kind: 'tournament' | 'mutation', section: { strategy?: string }): object => {
    const keys = Object.entries(STRATEGY_KEYS[section.strategy as string].keys);
    const given = Object.fromEntries(keys.map(([name, key]) => [name, valueAt(section, key)]));
    const plain = strategyFrom(kind, kind, { ...given, strategy: section.strategy });
    const strategy = config.training.share && config.training.popSize !== 1 ? forSharing(plain) : plain;
    const options = effectiveOptions(strategy, config, algorithm);
    for (const [name, key] of keys)
      if (!SCOPES.llm(algorithm) || !NETWORK_OPTIONS.includes(name)) setAt(section, key, Reflect.get(options, name));
    return strategy;
  };
  return { tournament: build('tournament', config.selectionStrategy), mutation: build('mutation', config.mutation) };
}
