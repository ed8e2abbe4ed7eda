// Refuses a run whose GPU is missing, or whose members' batches can't fit in memory. Sizes are lower bounds.
import type { Agent } from '../agent/agent.js';
import { isLlmKind } from '../agent/algorithm/llm-definition.js';
import type { Member } from '../agent/member/member.js';
import { memoryLimit } from '../core/machine.js';
import { sum } from '../core/statistics.js';
import { messageOf, showBytes } from '../core/text.js';
import { openGpu } from '../engine/index.js';
import type { LlmAgent } from '../llm/agent.js';
import { memoryShortfall } from '../llm/limits.js';
import type { RunSpec } from './spec/spec.js';

/** About what a rollout of a language model takes, with a prompt and a completion of a few tokens. */
const COMPLETION_BYTES = 2000;

/** The largest value that a hyperparameter has or may reach. */
const largest = ({ state }: Member, name: string): number =>
  Math.max(Number(state.hp[name] ?? 0), state.search[name]?.max ?? 0, state.schedules?.[name]?.to ?? 0);

function rolloutRows(agent: Agent, { evoSteps, maxSteps, totalSteps }: RunSpec): number {
  return Math.min(largest(agent, 'learnStep'), totalSteps ?? Math.min(evoSteps ?? 10_000, maxSteps ?? Infinity));
}

function hostShortfall(member: Member, spec: RunSpec): string | undefined {
  const [limit, place] = [memoryLimit(), 'this process may use'];
  const exceeding = (what: string, bytes: number, name: string): string | undefined =>
    bytes > limit
      ? `${what} needs at least ${showBytes(bytes)}, but ${place} ${showBytes(limit)}. Lower ${name}`
      : undefined;
  if (isLlmKind(member.algorithm.kind)) {
    const group = largest(member, 'groupSize');
    return exceeding(`a group of ${group} rollouts`, group * COMPLETION_BYTES, 'groupSize');
  }
  const agent = member as Agent;
  const rows = agent.algorithm.kind === 'on-policy' ? rolloutRows(agent, spec) : 0;
  // A rollout's observations are held twice, beside about ten other numbers for each step.
  const rollout = exceeding(
    `a rollout of ${rows} steps`,
    4 * rows * (2 * agent.observationSpace.size + 10),
    'learnStep',
  );
  return rollout ?? batchShortfall(agent, spec, limit, place);
}

/** Counts only what an update certainly holds: its observations, and each network's arrays and hidden layers. */
function batchShortfall(agent: Agent, spec: RunSpec, memoryBytes: number, place: string): string | undefined {
  const { state, observationSpace, algorithm } = agent;
  const isOnPolicy = algorithm.kind === 'on-policy';
  const batchSize = largest(agent, 'batchSize');
  const rows = isOnPolicy ? Math.min(batchSize, rolloutRows(agent, spec)) : batchSize;
  const networks = Object.values(state.networks);
  const widths = networks.map(({ architecture }) => sum(architecture.hidden.map(({ width }) => width)));
  const weights = 4 * 4 * sum(networks.map((network) => network.weights.length));
  const batch = 4 * rows * ((isOnPolicy ? 1 : 2) * observationSpace.size + Math.max(...widths));
  if (weights + batch <= memoryBytes) return undefined;
  return `a batch of ${rows} rows needs at least ${showBytes(batch)} and the networks ${showBytes(weights)}, but ${place} ${showBytes(memoryBytes)}. Lower batchSize, or use smaller networks`;
}

function gpuShortfall(member: Member, spec: RunSpec, memoryBytes: number): string | undefined {
  if (!isLlmKind(member.algorithm.kind)) return batchShortfall(member as Agent, spec, memoryBytes, 'the GPU has');
  const { model, state } = member as LlmAgent;
  return memoryShortfall(model.runtime.model, state, state.adapter.weights.byteLength, memoryBytes);
}

export async function checkMemory(spec: RunSpec): Promise<void> {
  const { owner, pop, device, cluster } = spec;
  // A cluster's memory and devices are those of its workers, which report a missing device with their first job.
  if (cluster) return;
  const opening = device === 'cpu' ? undefined : openGpu(device);
  const gpu = await opening?.catch((cause: unknown) => {
    throw new Error(`${owner}: ${messageOf(cause)}`, { cause });
  });
  for (const member of pop) {
    const shortfall =
      (gpu?.memoryBytes ? gpuShortfall(member, spec, gpu.memoryBytes) : undefined) ?? hostShortfall(member, spec);
    if (shortfall) throw new RangeError(`${owner}: ${shortfall}`);
  }
}
