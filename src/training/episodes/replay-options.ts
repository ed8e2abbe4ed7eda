// What the options of an off-policy or offline run say about its buffer, its returns and its exploration.
import type { Agent } from '../../agent/agent.js';
import { EPSILON } from '../../agent/member/state.js';
import { DEFAULT_CAPACITY, PrioritizedReplayBuffer, ReplayBuffer } from '../../buffers/replay.js';
import { rowShapeOf, widthOf } from '../../buffers/store.js';
import { loadTransitions } from '../../data/load.js';
import type { OfflineData } from '../../data/types.js';
import type { HasSpaces } from '../../env/space-data.js';
import type { RunSpec } from '../spec/spec.js';

const DEFAULT_BYTES = 1e9;

/** A million transitions, or 1 GB if that is fewer. */
export function defaultCapacity(spaces: HasSpaces): number {
  return Math.min(DEFAULT_CAPACITY, Math.ceil(DEFAULT_BYTES / (4 * widthOf(rowShapeOf(spaces)))));
}

export function offPolicyMemory({ owner, memory, nStepMemory, per }: RunSpec, agent: Agent): ReplayBuffer {
  const { multiAgent, prioritized } = agent.algorithm.definition;
  if (multiAgent && (memory?.alpha !== undefined || memory?.nStep !== undefined))
    throw new TypeError(
      `${owner}: a team's replay is uniform and one-step, so memory must be a MultiAgentReplayBuffer`,
    );
  if (nStepMemory && nStepMemory.nStep === undefined)
    throw new TypeError(`${owner}: nStepMemory must be a MultiStepReplayBuffer`);
  const capacity = nStepMemory?.capacity ?? defaultCapacity(agent);
  const chosen =
    memory ??
    ((per ?? (prioritized && !multiAgent)) && nStepMemory?.alpha === undefined
      ? new PrioritizedReplayBuffer({ capacity })
      : (nStepMemory ?? new ReplayBuffer({ capacity })));
  if (per !== undefined && per !== (chosen.alpha !== undefined))
    throw new TypeError(`${owner}: per is ${per}, but memory is ${per ? 'not ' : ''}a PrioritizedReplayBuffer`);
  const isSpare = nStepMemory && nStepMemory !== chosen;
  if (isSpare && (nStepMemory.size > 0 || ![chosen.capacity, DEFAULT_CAPACITY].includes(nStepMemory.capacity))) {
    throw new TypeError(
      `${owner}: multi-step returns are read from memory itself, so nStepMemory must be empty and have no capacity of its own`,
    );
  }
  return chosen;
}

/** The dataset that an offline run's options name, if they name one. */
export async function offlineDataset(spec: RunSpec, agent: Agent): Promise<OfflineData | undefined> {
  const { owner, dataset, minariDatasetId, remote, signal } = spec;
  if (dataset !== undefined && minariDatasetId !== undefined)
    throw new TypeError(`${owner}: give dataset or minariDatasetId, not both`);
  if (remote && minariDatasetId === undefined) throw new TypeError(`${owner}: remote needs minariDatasetId`);
  const source = minariDatasetId === undefined ? dataset : { minariDatasetId, remote };
  return source === undefined ? undefined : loadTransitions(source, { env: agent, signal });
}

/** An offline run's buffer, and the dataset that is still to be added to it. */
export async function offlineMemory(
  spec: RunSpec,
  agent: Agent,
): Promise<{ memory: ReplayBuffer; data?: OfflineData }> {
  const { owner } = spec;
  const data = await offlineDataset(spec, agent);
  if (!data) {
    if (spec.memory?.size) return { memory: spec.memory };
    throw new TypeError(`${owner}: give dataset, minariDatasetId, or a memory that is already filled`);
  }
  const Memory = agent.algorithm.definition.prioritized ? PrioritizedReplayBuffer : ReplayBuffer;
  const { memory = new Memory({ capacity: data.size }) } = spec;
  if (spec.resume === undefined && memory.size + data.size > memory.capacity) {
    throw new RangeError(
      `${owner}: the dataset has ${data.size} transitions, but memory has room for only ${memory.capacity - memory.size} more`,
    );
  }
  return { memory, data };
}

/** The length of returns that the options and the buffers agree on, if any of them names one. */
export function nStepOf({ owner, nStep, memory, nStepMemory }: RunSpec): number | undefined {
  const asked = [nStep === false ? 1 : nStep, memory?.nStep, nStepMemory?.nStep].filter((n) => typeof n === 'number');
  if (asked.some((value) => value !== asked[0]))
    throw new TypeError(
      `${owner}: nStep, memory and nStepMemory disagree on the length of returns: ${asked.join(', ')}`,
    );
  return asked[0];
}

/** The schedule of random actions. An algorithm that is not ε-greedy has none, unless an option asks for one. */
export function epsilonOf(
  { owner, epsStart, epsEnd, epsDecay }: Pick<RunSpec, 'owner' | 'epsStart' | 'epsEnd' | 'epsDecay'>,
  { algorithm, state }: Agent,
): typeof EPSILON {
  if (!algorithm.definition.epsilonGreedy && (epsStart ?? epsEnd ?? epsDecay) === undefined)
    return { start: 0, end: 0, decay: 1 };
  // A member that was given a policy explores around that from the start.
  const start = epsStart ?? (state.warmUp ? (epsEnd ?? EPSILON.end) : EPSILON.start);
  const end = epsEnd ?? Math.min(start, EPSILON.end);
  if (end > start) throw new RangeError(`${owner}: epsEnd, ${end}, is above epsStart, ${start}`);
  return { start, end, decay: epsDecay ?? EPSILON.decay };
}
