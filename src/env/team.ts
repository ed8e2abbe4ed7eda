// A team of agents is one agent with joint spaces, so vectorising, replay, rollouts and checkpoints serve it unchanged.
import { isRecord } from '../core/options.js';
import { show, suggest } from '../core/text.js';
import { type Writer, writerFor } from './flat.js';
import type { HasSpaces } from './space-data.js';
import { Box, Dict, maskSize, type Space } from './spaces.js';

/**
 * The offsets within the status that follows each agent's observation: whether the agent acts next, and its reward and
 * termination flag from the step before.
 */
export const STATUS = { acting: 0, reward: 1, terminated: 2 } as const;
const STATUS_SPACE = new Box({ low: [0, -Infinity, 0], high: [1, Infinity, 1] });

export function statusOf(acting: boolean, reward = 0, terminated = false): number[] {
  return [Number(acting), reward, Number(terminated)];
}

/** One agent of a team: its id, and its own observation and action spaces. */
export interface AgentSpec extends HasSpaces {
  readonly id: string;
}

/** An agent of a team, with its offsets in a flat row of observations, of actions and of masks. */
export interface PlacedAgent extends AgentSpec {
  readonly at: { observation: number; status: number; action: number; mask: number };
}

/** The spaces of a team: Dicts by agent id, in which each agent's observation is followed by its status. */
export function jointSpaces(agents: readonly AgentSpec[]): HasSpaces {
  const joined = (part: (agent: AgentSpec) => Space): Dict =>
    new Dict(Object.fromEntries(agents.map((agent) => [agent.id, part(agent)])));
  return {
    observationSpace: joined((agent) => new Dict({ observation: agent.observationSpace, status: STATUS_SPACE })),
    actionSpace: joined((agent) => agent.actionSpace),
  };
}

function isStatus(space: Space): boolean {
  const { low, high } = STATUS_SPACE;
  return space.kind === 'Box' && String([space.shape, space.low, space.high]) === String([low.length, low, high]);
}

/** The agents of a team's joint spaces, in the order of their sorted ids. Undefined for any other spaces. */
export function placedAgentsOf({ observationSpace, actionSpace }: HasSpaces): PlacedAgent[] | undefined {
  if (observationSpace.kind !== 'Dict' || actionSpace.kind !== 'Dict') return undefined;
  if (Object.keys(observationSpace.spaces).length !== Object.keys(actionSpace.spaces).length) return undefined;
  const agents: PlacedAgent[] = [];
  let [observation, action, mask] = [0, 0, 0];
  for (const [id, agentActions] of Object.entries(actionSpace.spaces)) {
    const agentObservations = observationSpace.spaces[id];
    if (agentObservations?.kind !== 'Dict' || String(Object.keys(agentObservations.spaces)) !== 'observation,status')
      return undefined;
    if (!isStatus(agentObservations.spaces.status)) return undefined;
    const at = { observation, status: observation + agentObservations.spaces.observation.size, action, mask };
    agents.push({ id, observationSpace: agentObservations.spaces.observation, actionSpace: agentActions, at });
    observation += agentObservations.size;
    action += agentActions.size;
    mask += maskSize(agentActions);
  }
  return agents;
}

export function assertByAgent(
  name: string,
  value: unknown,
  ids: readonly string[],
): asserts value is Record<string, unknown> {
  if (!isRecord(value) || Array.isArray(value) || ArrayBuffer.isView(value))
    throw new TypeError(`${name} must be a record keyed by agent id, got ${show(value)}`);
  for (const id in value)
    if (!ids.includes(id)) throw new TypeError(`${name} has the unknown agent "${id}". ${suggest(id, ids)}`);
}

/**
 * Makes a `Writer` for observations keyed by agent. Agents in the record are marked as acting, and others as absent.
 */
export function teamWriter(agents: readonly PlacedAgent[], name: string): Writer {
  const ids = agents.map(({ id }) => id);
  const writers = agents.map(({ id, observationSpace }) => writerFor(observationSpace, `${name}.${id}`));
  return (value, out, offset) => {
    assertByAgent(name, value, ids);
    for (const [i, { id, at }] of agents.entries()) {
      out.fill(0, offset + at.observation, offset + at.status + STATUS_SPACE.size);
      if (value[id] === undefined) continue;
      writers[i](value[id], out, offset + at.observation);
      out.set(statusOf(true), offset + at.status);
    }
  };
}
