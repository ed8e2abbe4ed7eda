import { isMember, type Member } from '../../agent/member/member.js';
import { stream } from '../../core/random.js';
import { argMax } from '../../core/statistics.js';
import { show } from '../../core/text.js';
import { nextId, offspring } from '../../evolution/strategy.js';
import type { Strategies } from '../spec/strategies.js';
import type { RunState } from './run-state.js';

/** Throws unless all the agents can be members of one population. */
export function assertAlike(name: string, agents: readonly Member[], first: Member): void {
  for (const [slot, agent] of agents.entries()) {
    if (agent.algorithm.name !== first.algorithm.name) {
      throw new TypeError(`${name} mixes the algorithms ${first.algorithm.name} and ${agent.algorithm.name}`);
    }
    first.assertCompatible(`member ${slot} of ${name}`, agent);
  }
}

/** Where a member is listed more than once, each repeat becomes its offspring, with an id of its own. */
export function withUniqueIds<A extends Member>(population: readonly A[], firstFreeId = 0): A[] {
  let id = Math.max(firstFreeId, nextId(population));
  const seen = new Set<number>();
  return population.map((agent) => {
    const member = seen.has(agent.id) ? offspring(agent, id++) : agent;
    member.state.mutation = agent.mutation;
    seen.add(member.id);
    return member;
  });
}

/** Freezes a value deeply, so that a strategy which sorts the history in place can't change the run's records. */
function freeze<T>(value: T): T {
  if (typeof value !== 'object' || Object.isFrozen(value)) return value;
  for (const part of Object.values(Object.freeze(value as object))) freeze(part);
  return value;
}

/** The members of the coming generation: those of the last one, selected and mutated. */
export function nextPopulation(
  template: Member,
  run: RunState,
  strategies: Strategies | undefined,
  selections: number,
): Member[] {
  const { seed, history } = run;
  if (history.length === 0) return run.population.map((state) => template.copy(state));
  const fitnessById = new Map(history.at(-1)?.members.map(({ id, fitness }) => [id, fitness]));
  const fitnesses = run.population.map(({ id }) => fitnessById.get(id) ?? -Infinity);

  // A member that diverged gives its slot to a copy of the best, whatever the strategies would do with it.
  const best = run.population[argMax(fitnesses)];
  let id = run.nextId;
  const members = run.population.map((state, slot) =>
    fitnesses[slot] === -Infinity
      ? offspring(template.copy(best), id++)
      : template.copy({ ...state, copied: false, mutation: 'none' }),
  );
  if (!strategies) return members;

  const hasUsedId = ({ state }: Member): boolean => state.copied && state.id < run.nextId;
  const checked = (method: string, result: unknown): Member[] => {
    if (!Array.isArray(result) || result.length !== members.length || !result.every(isMember)) {
      throw new TypeError(`${method} must return an array of ${members.length} agents, got ${show(result)}`);
    }
    assertAlike(`what ${method} returned`, result, members[0]);
    // A strategy numbers its copies from the ids that it sees, which may be below those that the run has used.
    let free = Math.max(id, nextId(result));
    return withUniqueIds(
      result.map((member) => (hasUsedId(member) ? member.copy({ ...member.state, id: free++ }) : member)),
      id,
    );
  };
  const context = (stage: string) => ({
    history: freeze([...history]),
    selections,
    random: stream(seed, stage, history.length),
  });
  const selected = checked('tournament.select()', strategies.tournament.select(members, fitnesses, context('select')));
  return checked('mutation.mutate()', strategies.mutation.mutate(selected, context('mutate')));
}
