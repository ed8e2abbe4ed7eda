// Refuses a run whose GPU is missing, or is too small for its members.
import type { Agent } from '../agent/agent.js';
import { isLlmKind } from '../agent/algorithm/llm-definition.js';
import type { Member } from '../agent/member/member.js';
import { sum } from '../core/statistics.js';
import { messageOf, showBytes } from '../core/text.js';
import { openGpu } from '../engine/index.js';
import type { LlmAgent } from '../llm/agent.js';
import { memoryShortfall } from '../llm/limits.js';
import type { RunSpec } from './spec/spec.js';

/** Counts only what an update certainly holds: its observations, and each network's arrays and hidden layers. */
function batchShortfall({ state, observationSpace, algorithm }: Agent, memoryBytes: number): string | undefined {
  const { batchSize, learnStep } = state.hp as Record<string, number>;
  const isOnPolicy = algorithm.kind === 'on-policy';
  const rows = isOnPolicy ? Math.min(batchSize, learnStep) : batchSize;
  const networks = Object.values(state.networks);
  const widths = networks.map(({ architecture }) => sum(architecture.hidden.map(({ width }) => width)));
  const weights = 4 * 4 * sum(networks.map((network) => network.weights.length));
  const batch = 4 * rows * ((isOnPolicy ? 1 : 2) * observationSpace.size + Math.max(...widths));
  if (weights + batch <= memoryBytes) return undefined;
  return `a batch of ${rows} rows needs at least ${showBytes(batch)} and the networks ${showBytes(weights)}, but the GPU has ${showBytes(memoryBytes)}. Lower batchSize, or use smaller networks`;
}

function shortfallOf(member: Member, memoryBytes: number): string | undefined {
  if (!isLlmKind(member.algorithm.kind)) return batchShortfall(member as Agent, memoryBytes);
  const { model, state } = member as LlmAgent;
  return memoryShortfall(model.runtime.model, state, state.adapter.weights.byteLength, memoryBytes);
}

export async function checkGpu({ owner, pop, device, cluster }: RunSpec): Promise<void> {
  // A cluster's devices are those of its workers, which report a missing one with their first job.
  if (device === 'cpu' || cluster) return;
  const { memoryBytes = Infinity } = await openGpu(device).catch((cause: unknown) => {
    throw new Error(`${owner}: ${messageOf(cause)}`, { cause });
  });
  for (const member of pop) {
    const shortfall = shortfallOf(member, memoryBytes);
    if (shortfall) throw new RangeError(`${owner}: ${shortfall}`);
  }
}
