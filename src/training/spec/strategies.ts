import type { Hyperparameters } from '../../agent/algorithm/hyperparameters.js';
import type { Member } from '../../agent/member/member.js';
import { hasMethod } from '../../core/options.js';
import { foldName, show, suggest } from '../../core/text.js';
import { MultiFrequencySelection } from '../../evolution/multi-frequency.js';
import { Mutations } from '../../evolution/mutations.js';
import { PB2Mutations } from '../../evolution/pb2.js';
import { ScheduledMutations } from '../../evolution/scheduled.js';
import type { MutationStrategy, SelectionStrategy } from '../../evolution/strategy.js';
import { TournamentSelection } from '../../evolution/tournament.js';

export interface Strategies {
  tournament: SelectionStrategy<Hyperparameters, Member>;
  mutation: MutationStrategy<Hyperparameters, Member>;
}

/** The built-in strategies, by the names that configs give them. The first of each kind is the default. */
export const STRATEGIES = {
  tournament: { tournament: TournamentSelection, multi_frequency: MultiFrequencySelection },
  mutation: { random: Mutations, pb2: PB2Mutations, schedule: ScheduledMutations },
};

/** The strategy that a config's section describes by a `strategy` name and options. A strategy is returned as it is. */
export function strategyFrom(owner: string, kind: keyof Strategies, section: Record<string, unknown> = {}): object {
  if (hasMethod(section, kind === 'tournament' ? 'select' : 'mutate')) return section;
  const names = Object.keys(STRATEGIES[kind]);
  const { strategy = names[0], ...options } = section;
  const name = names.find((known) => foldName(known) === foldName(String(strategy)));
  if (!name) throw new TypeError(`${owner}.strategy is ${show(strategy)}. ${suggest(String(strategy), names)}`);
  return new (Reflect.get(STRATEGIES[kind], name))(options);
}

/** A strategy with the defaults that suit members that share, if it has any. */
export function forSharing<S extends object>(strategy: S): S {
  const hasDefaults = strategy instanceof TournamentSelection || strategy instanceof Mutations;
  return hasDefaults ? (strategy.forSharing() as S) : strategy;
}

/** A run's strategies, checked against its population. With neither there is no evolution. */
export function strategiesOf(spec: { tournament?: object; mutation?: object; pop: Member[] }): Strategies | undefined {
  const { tournament, mutation, pop } = spec;
  if (mutation instanceof Mutations) mutation.optionsFor(pop[0]);
  if (mutation instanceof PB2Mutations) mutation.dimensionsFor(pop[0]);
  if (mutation instanceof ScheduledMutations) mutation.valuesAt(pop[0], Infinity);
  if (tournament instanceof MultiFrequencySelection) {
    tournament.bracketsFor(pop.length);
    if (mutation instanceof Mutations && mutation.options.mutateElite)
      throw new TypeError(
        "MultiFrequencySelection lets only losers' replacements mutate, so mutateElite must be false",
      );
  }
  if (!tournament && !mutation) return undefined;
  return { tournament: tournament ?? new TournamentSelection(), mutation: mutation ?? new Mutations() } as Strategies;
}
