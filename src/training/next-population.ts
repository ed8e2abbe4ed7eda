import type { Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import { isMember, type Member } from '../agent/member/member.js';
import { stream } from '../core/random.js';
import { show } from '../core/text.js';
import { MultiFrequencySelection } from '../evolution/multi-frequency.js';
import { Mutations } from '../evolution/mutations.js';
import { PB2Mutations } from '../evolution/pb2.js';
import { bestOf, type MutationStrategy, nextId, offspring, type SelectionStrategy } from '../evolution/strategy.js';
import { TournamentSelection } from '../evolution/tournament.js';
import type { RunState } from './run-state.js';

export interface Strategies {
  tournament: SelectionStrategy<Hyperparameters, Member>;
  mutation: MutationStrategy<Hyperparameters, Member>;
}

/** With neither strategy there is no evolution. With one, the other takes its defaults. */
export function strategiesOf(
  { tournament, mutation }: Partial<Strategies>,
  pop: readonly Member[],
): Strategies | undefined {
  // So that what does not suit this population is refused before any training.
  if (mutation instanceof Mutations) mutation.optionsFor(pop[0]);
  if (mutation instanceof PB2Mutations) mutation.dimensionsFor(pop[0]);
  if (tournament instanceof MultiFrequencySelection) {
    tournament.bracketsFor(pop.length);
    if (mutation instanceof Mutations && mutation.options.mutateElite)
      throw new TypeError(
        "MultiFrequencySelection lets only losers' replacements mutate, so mutateElite must be false",
      );
  }
  if (!tournament && !mutation) return undefined;
  return { tournament: tournament ?? new TournamentSelection(), mutation: mutation ?? new Mutations() };
}

/** Throws unless all the agents can be members of one population. */
export function assertAlike(name: string, agents: readonly Member[], first: Member): void {
  for (const [slot, agent] of agents.entries()) {
    if (agent.algorithm.name !== first.algorithm.name) {
      throw new TypeError(`${name} mixes the algorithms ${first.algorithm.name} and ${agent.algorithm.name}`);
    }
    first.assertLike(`member ${slot} of ${name}`, agent);
  }
}

/** Makes a member that is listed more than once a new member from its second place on. */
export function distinguish<A extends Member>(population: readonly A[], firstFreeId = 0): A[] {
  let id = Math.max(firstFreeId, nextId(population));
  const seen = new Set<number>();
  return population.map((agent) => {
    const member = seen.has(agent.id) ? offspring(agent, id++) : agent;
    member.state.mutation = agent.mutation;
    seen.add(member.id);
    return member;
  });
}

/** A strategy that sorted the history in place would change the run's own records. */
function freeze<T>(value: T): T {
  if (typeof value !== 'object' || Object.isFrozen(value)) return value;
  for (const part of Object.values(Object.freeze(value as object))) freeze(part);
  return value;
}

/** The members of the coming generation: those of the last one, selected and mutated. */
export function nextPopulation(kin: Member, run: RunState, strategies: Strategies | undefined): Member[] {
  const { seed, history } = run;
  const fitnesses = history.at(-1)?.members.map((member) => member.fitness);
  if (!fitnesses) return run.population.map((state) => kin.copy(state));

  // A member that diverged gives its slot to a copy of the best, whatever the strategies would do with it.
  const best = run.population[bestOf(fitnesses)];
  let id = run.nextId;
  const members = run.population.map((state, slot) =>
    fitnesses[slot] === -Infinity
      ? offspring(kin.copy(best), id++)
      : kin.copy({ ...state, copied: false, mutation: 'none' }),
  );
  if (!strategies) return members;

  const checked = (method: string, result: unknown): Member[] => {
    if (!Array.isArray(result) || result.length !== members.length || !result.every(isMember)) {
      throw new TypeError(`${method} must return an array of ${members.length} agents, got ${show(result)}`);
    }
    assertAlike(`what ${method} returned`, result, members[0]);
    return distinguish(result, id);
  };
  const context = (stage: string) => ({ history: freeze([...history]), random: stream(seed, stage, history.length) });
  const selected = checked('tournament.select()', strategies.tournament.select(members, fitnesses, context('select')));
  return checked('mutation.mutate()', strategies.mutation.mutate(selected, context('mutate')));
}
