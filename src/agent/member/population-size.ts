import { memoryLimit } from '../../core/machine.js';
import { sum } from '../../core/statistics.js';
import { showBytes } from '../../core/text.js';
import type { Definition } from '../algorithm/definition.js';
import { type LearnedState, type MemberState, networkSpecs, spacesOf } from './state.js';

/** A run holds each member this often: as it was given, after the last generation, and in the one under way. */
const COPIES = 3;

/** Throws, before any weight is allocated, if `size` members like this one could not be trained in this process. */
export function assertPopulationFits(
  owner: string,
  definition: Definition,
  member: Omit<MemberState, keyof LearnedState>,
  size: number,
): void {
  const { hidden } = member.net;
  // An encoder may shrink the observation, so only the layers after the first are counted.
  const between = sum(hidden.slice(1).map((width, i) => hidden[i] * width));
  const networks = Object.values(networkSpecs(definition, spacesOf(member), member.hp)).filter(
    ({ outputs }) => outputs > 0,
  );
  const floats = sum(
    networks.map(({ outputs, target }) => (between + outputs * (hidden.at(-1) ?? 0)) * (target ? 4 : 3)),
  );
  const bytes = 4 * floats * size * COPIES;
  if (bytes <= memoryLimit()) return;
  throw new RangeError(
    `${owner}: training ${size} members with the hidden layers [${hidden.join(', ')}] needs at least ${showBytes(bytes)}, but this process may use ${showBytes(memoryLimit())}. Use fewer members or narrower layers`,
  );
}
