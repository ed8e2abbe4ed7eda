// An agent's algorithm and network, named by module so that a worker can load them.
import type { Agent, AgentCode } from '../../agent/agent.js';
import type { Algorithm } from '../../agent/algorithm/definition.js';
import { algorithmNotPortable, loadAlgorithm, portableRef } from '../../agent/algorithm/source.js';
import { loadNetwork } from '../../agent/member/network-source.js';
import { isPlainData, type ResolvedRef } from '../../core/modules.js';
import { NotPortable } from '../../core/not-portable.js';

export const AS_MODULE = 'it from a module and pass { module }, with plain data as options';

export interface AgentRef {
  algorithm: ResolvedRef;
  network: ResolvedRef | undefined;
}

/** One of the opponents that a user gives to self-play. */
export type BotRef = AgentRef | { function: ResolvedRef };

export async function agentRefOf({ source }: Agent): Promise<AgentRef | NotPortable> {
  const algorithm = await portableRef(source);
  if (!algorithm) return algorithmNotPortable(source.algorithm);
  const { network } = source;
  if (network && !(network.ref && isPlainData(network.ref.options)))
    return new NotPortable('load the network', AS_MODULE);
  return { algorithm, network: network?.ref };
}

export async function loadAgentCode({ algorithm, network }: AgentRef): Promise<AgentCode> {
  return {
    algorithm: (await loadAlgorithm(algorithm)) as Algorithm,
    ref: algorithm,
    network: network && (await loadNetwork('network', network)),
  };
}
