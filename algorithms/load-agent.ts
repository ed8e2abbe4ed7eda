import { Agent } from '../src/agent/agent.js';
import type { Algorithm, AlgorithmBase } from '../src/agent/algorithm/definition.js';
import type { Hyperparameters } from '../src/agent/algorithm/hyperparameters.js';
import { isLlmKind, type LlmAlgorithm } from '../src/agent/algorithm/llm-definition.js';
import { resolveAlgorithm } from '../src/agent/algorithm/source.js';
import { agentFiles } from '../src/agent/member/agent-files.js';
import type { LoadedAlgorithm, Member } from '../src/agent/member/member.js';
import { resolveNetwork } from '../src/agent/member/network-source.js';
import { readMember } from '../src/agent/member/stored-state.js';
import type { ModuleRef } from '../src/core/modules.js';
import { parseOptions, pathSchema, z } from '../src/core/options.js';
import type { LlmAgent } from '../src/llm/agent.js';
import { type LanguageModel, modelSchema } from '../src/llm/language-model.js';
import { loadLlmAgent } from '../src/llm/population.js';
import type { CustomNetwork } from '../src/nn/custom.js';
import { ALGORITHMS } from './built-in.js';
import { SFT } from './sft.js';

const schema = z.strictObject({
  algorithm: z.unknown().optional(),
  network: z.unknown().optional(),
  model: z.union([modelSchema, pathSchema], { error: 'must be a model, a hub id or a folder' }).optional(),
});

/** A checked path, or the contents of a file. */
function fileOf(path: unknown): string | Uint8Array {
  if (path instanceof ArrayBuffer) return new Uint8Array(path);
  if (path instanceof Uint8Array) return path;
  if (path instanceof URL && path.protocol !== 'file:')
    throw new TypeError(`loadAgent: path must be a path, got a URL of ${path.protocol} Fetch it, and pass its bytes`);
  return parseOptions('loadAgent', z.object({ path: pathSchema }), { path }).path;
}

/**
 * What `loadAgent<T>` gives. `T` is a type of agent, or else the hyperparameters of an `Agent`. TypeScript infers `T`
 * from the type that the caller expects, which may include `null` or `undefined`.
 */
type LoadedAgent<T> = T extends Member<unknown> ? T : T extends null | undefined ? never : Agent<T>;

/**
 * Opens what `agent.save` wrote or `agent.toBytes` gave, or an adapter folder from PEFT. Files hold no code, so pass `algorithm` or `network`
 * if the agent's is not built in. For an adapter, `model` defaults to the base model that its folder names. In
 * TypeScript, write `loadAgent<LlmAgent>(path)` to say that the path holds an adapter.
 */
export function loadAgent<Hp = Hyperparameters>(
  path: string | URL,
  options:
    | { algorithm?: LlmAlgorithm<Hp> | ModuleRef; model: LanguageModel | string | URL }
    | { algorithm: LlmAlgorithm<Hp> },
): Promise<LlmAgent<Hp>>;
export function loadAgent<Hp = Hyperparameters>(
  path: string | URL | Uint8Array | ArrayBuffer,
  options: { algorithm: Algorithm<Hp>; network?: CustomNetwork | ModuleRef },
): Promise<Agent<Hp>>;
export function loadAgent<Hp = Hyperparameters>(
  path: string | URL | Uint8Array | ArrayBuffer,
  options?: { algorithm?: Algorithm<Hp> | ModuleRef; network?: CustomNetwork | ModuleRef },
): Promise<LoadedAgent<Hp>>;
export async function loadAgent(path: unknown, options: unknown = {}): Promise<unknown> {
  const file = fileOf(path);
  const { algorithm, model, network } = parseOptions('loadAgent', schema, options);
  const given = algorithm === undefined ? undefined : await resolveAlgorithm('loadAgent', algorithm);
  const isAdapter = typeof file === 'string' && (agentFiles.get().isFolder(file) ?? model !== undefined);
  const findAlgorithm = (name: string = SFT.name): LoadedAlgorithm<AlgorithmBase> => {
    const found = given?.algorithm ?? ALGORITHMS.find((candidate) => candidate.name === name);
    if (!found) throw new Error(`its algorithm "${name}" is not built in. Supply it: loadAgent(path, { algorithm })`);
    if (isLlmKind(found.kind) !== isAdapter)
      throw new TypeError(
        `${found.name} can't run ${isAdapter ? "a language model's adapter" : 'an agent that acts in an environment'}`,
      );
    return given ?? { algorithm: found };
  };
  if (isAdapter && network !== undefined)
    throw new TypeError("loadAgent: network does not apply to a language model's adapter");
  if (isAdapter) return loadLlmAgent(file, model, (name) => findAlgorithm(name) as LoadedAlgorithm<LlmAlgorithm>);
  if (model !== undefined)
    throw new TypeError(
      `loadAgent: model applies to an adapter's folder, but ${typeof file === 'string' ? `${file} is a file` : 'bytes were given'}`,
    );
  const custom = await resolveNetwork('loadAgent', network);
  const sourceOf = (name: string) => findAlgorithm(name) as LoadedAlgorithm<Algorithm>;
  const state = await readMember(file, (name) => sourceOf(name).algorithm, custom?.code);
  return new Agent({ ...sourceOf(state.algorithm), network: custom }, state);
}
