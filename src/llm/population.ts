import type { Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import type { LlmAlgorithm } from '../agent/algorithm/llm-definition.js';
import { type InitialMemberOptions, initialMembers, initialMembersSchema } from '../agent/member/initial-members.js';
import type { LoadedAlgorithm } from '../agent/member/member.js';
import { parseOptions, type z } from '../core/options.js';
import { stream } from '../core/random.js';
import { adapterFiles } from './adapter-files.js';
import { LlmAgent, llmAgentSchema } from './agent.js';
import { type LanguageModel, loadModel, modelSchema } from './language-model.js';
import type { Adapter } from './lora.js';
import { initialAdapter, type LoraOptions, loraSchema, resolveLora } from './lora.js';
import { assertSchedule } from './lr-schedule.js';
import { withReference } from './reference.js';
import { freshAdapter } from './stored-state.js';

export interface LlmPopulationOptions<Hp = Hyperparameters> extends InitialMemberOptions<Hp> {
  model: LanguageModel;
  lora?: LoraOptions;
  /** An agent whose adapter every member starts from, in place of `lora`: a warm start. */
  from?: LlmAgent<unknown>;
}

const OWNER = 'createPopulation';

const schema = initialMembersSchema
  .extend({ model: modelSchema, lora: loraSchema.optional(), from: llmAgentSchema.optional() })
  .refine(({ lora, from }) => !(lora && from), {
    error: 'takes lora or from, not both: the adapter in from has its own shape',
  });

/** Creates members that all start from the same adapter. `adapterFor` is given the first member's seed. */
function agentsOf(
  source: LoadedAlgorithm<LlmAlgorithm>,
  model: LanguageModel,
  options: z.output<typeof initialMembersSchema>,
  adapterFor: (seed: number) => Adapter,
): LlmAgent[] {
  const data = model.runtime.model;
  const members = initialMembers(source.algorithm, options);
  assertSchedule(OWNER, members[0]);
  const start = adapterFor(members[0].seed);
  const adapter = freshAdapter(data, start, source.algorithm.definition);
  const shared = { model: { name: data.name, fingerprint: data.fingerprint }, lora: start.lora };
  return members.map(
    (lineage) => new LlmAgent(source, model, withReference(data, { ...lineage, ...structuredClone(shared), adapter })),
  );
}

/** @internal The part of `createPopulation` that is for language models. */
export function createLlmAgents(source: LoadedAlgorithm<LlmAlgorithm>, given: unknown): LlmAgent[] {
  const { model, lora: shape, from, ...options } = parseOptions(OWNER, schema, given);
  const data = model.runtime.model;
  if (from && from.state.model.fingerprint !== data.fingerprint)
    throw new TypeError(`${OWNER}: from has the model ${from.model.name}, but model is ${model.name}`);
  return agentsOf(source, model, options, (seed) => {
    if (from) return from.learner.adapter;
    const lora = resolveLora(OWNER, data, shape ?? loraSchema.parse({}));
    return { lora, weights: initialAdapter(data, lora, stream(seed, 'adapter')) };
  });
}

/** @internal A new agent that starts from the adapter in a folder, whether Finch or PEFT wrote it. */
export async function adapterAgent(
  folder: string,
  model: LanguageModel,
  source: LoadedAlgorithm<LlmAlgorithm>,
): Promise<LlmAgent> {
  const adapter = await adapterFiles.get().readAdapter(folder, model.runtime.model);
  return agentsOf(source, model, initialMembersSchema.parse({ size: 1 }), () => adapter)[0];
}

/**
 * @internal Opens an adapter folder. `choose` finds the algorithm by its stored name, which is undefined if PEFT wrote
 * the folder.
 */
export async function loadLlmAgent(
  folder: string,
  given: LanguageModel | string | undefined,
  choose: (name: string | undefined) => LoadedAlgorithm<LlmAlgorithm>,
): Promise<LlmAgent> {
  const files = adapterFiles.get();
  const { name, revision } =
    given === undefined ? await files.readAdapterBase(folder) : { name: given, revision: undefined };
  const model = typeof name === 'string' ? await loadModel(name, { revision }) : name;
  const state = await files.readAgentState(folder, model.runtime.model, (algorithm) => choose(algorithm).algorithm);
  return state ? new LlmAgent(choose(state.algorithm), model, state) : adapterAgent(folder, model, choose(undefined));
}
