// A team of agents is one agent with joint spaces, so vectorising, replay, rollouts and checkpoints serve it unchanged.
import { isRecord } from '../core/options.js';
import { show, suggest } from '../core/text.js';
import { type Writer, writerFor } from './flat.js';
import type { HasSpaces } from './space-data.js';
import { Box, Dict, maskSize, type Space } from './spaces.js';

/** What follows each agent's observation: whether it is to act, and how the step that led here went for it. */
export const STATUS = { acting: 0, reward: 1, terminated: 2 } as const;
const STATUS_SPACE = new Box({ low: [0, -Infinity, 0], high: [1, Infinity, 1] });

export function statusOf(acting: boolean, reward = 0, terminated = false): number[] {
  return [Number(acting), reward, Number(terminated)];
}

/** One agent of a team. */
export interface AgentSpec extends HasSpaces {
  readonly id: string;
}

/** Where an agent's parts lie in a flat row of observations, of actions and of masks. */
export interface PlacedAgent extends AgentSpec {
  readonly at: { observation: number; status: number; action: number; mask: number };
}

export function jointSpaces(seats: readonly AgentSpec[]): HasSpaces {
  const joined = (part: (seat: AgentSpec) => Space): Dict =>
    new Dict(Object.fromEntries(seats.map((seat) => [seat.id, part(seat)])));
  return {
    observationSpace: joined((seat) => new Dict({ observation: seat.observationSpace, status: STATUS_SPACE })),
    actionSpace: joined((seat) => seat.actionSpace),
  };
}

/** The agents, in the order of their sorted ids, if these are a team's spaces. */
export function placedAgentsOf({ observationSpace, actionSpace }: HasSpaces): PlacedAgent[] | undefined {
  if (observationSpace.kind !== 'Dict' || actionSpace.kind !== 'Dict') return undefined;
  const seats: PlacedAgent[] = [];
  let [observation, action, mask] = [0, 0, 0];
  for (const [id, own] of Object.entries(actionSpace.spaces)) {
    const seen = observationSpace.spaces[id];
    if (seen?.kind !== 'Dict' || String(Object.keys(seen.spaces)) !== 'observation,status') return undefined;
    const at = { observation, status: observation + seen.spaces.observation.size, action, mask };
    seats.push({ id, observationSpace: seen.spaces.observation, actionSpace: own, at });
    observation += seen.size;
    action += own.size;
    mask += maskSize(own);
  }
  return seats;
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

/** Writes a record of observations as a joint one. The agents in it are acting, and the others are absent. */
export function teamWriter(seats: readonly PlacedAgent[], name: string): Writer {
  const ids = seats.map(({ id }) => id);
  const writers = seats.map(({ id, observationSpace }) => writerFor(observationSpace, `${name}.${id}`));
  return (value, out, offset) => {
    assertByAgent(name, value, ids);
    for (const [i, { id, at }] of seats.entries()) {
      out.fill(0, offset + at.observation, offset + at.status + STATUS_SPACE.size);
      if (value[id] === undefined) continue;
      writers[i](value[id], out, offset + at.observation);
      out.set(statusOf(true), offset + at.status);
    }
  };
}
