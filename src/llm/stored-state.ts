// A language-model member as it is stored: whole in a checkpoint, or split between PEFT's files and a state file.
import type { LlmAlgorithm, LlmDefinition } from '../agent/algorithm/llm-definition.js';
import { baseStateSchema, storedHyperparameters } from '../agent/member/member.js';
import { float32Schema } from '../agent/member/stored-state.js';
import { count, DAMAGED, parseOptions, whole, z } from '../core/options.js';
import { sha256 } from '../core/platform.js';
import { warn } from '../core/warn.js';
import type { AdapterState, LlmState } from './learner.js';
import { type Adapter, type Lora, linearModules, loraOffsets } from './lora.js';
import type { ModelData } from './model/data.js';

/** The file beside a PEFT adapter that holds the rest of a member. */
export const STATE_FILE = 'finch.safetensors';

const learningState = { m: float32Schema, v: float32Schema, updates: whole, reference: float32Schema.optional() };
const memberSchema = baseStateSchema.extend({ model: z.object({ name: z.string(), fingerprint: z.string() }) });
const stateSchema = memberSchema.extend({
  lora: z.object({ rank: count, alpha: z.number(), modules: z.array(z.string()) }),
  adapter: z.object({ weights: float32Schema, ...learningState }),
});
/**
 * PEFT's files hold the LoRA factors. `sha256` tells whether they are still the factors that this state was saved with.
 */
const stateFileSchema = memberSchema.extend({
  adapter: z.object({ sha256: z.string(), valueHead: float32Schema, ...learningState }),
});

const hashOf = (factors: Float32Array): string => sha256.get()().update(factors).digest('hex');

function parameterCount(model: ModelData, lora: Lora, { valueHead }: LlmDefinition): number {
  return loraOffsets(model, lora).size + (valueHead ? model.config.width + 1 : 0);
}

/** The state of an adapter that starts from the given factors, with a value head of zeros if the algorithm has one. */
export function freshAdapter(
  model: ModelData,
  { lora, weights: from }: Adapter,
  definition: LlmDefinition,
): AdapterState {
  const weights = new Float32Array(parameterCount(model, lora, definition));
  weights.set(from.subarray(0, loraOffsets(model, lora).size));
  return { weights, m: new Float32Array(weights.length), v: new Float32Array(weights.length), updates: 0 };
}

/** Checks a stored member against the algorithm and the model that are to run it. */
export function parseLlmState(data: unknown, algorithm: LlmAlgorithm, model: ModelData): LlmState {
  const hp = storedHyperparameters(parseOptions(DAMAGED, baseStateSchema, data), algorithm);
  const state = parseOptions(DAMAGED, stateSchema, data);
  const { weights, m, v, reference } = state.adapter;
  const modules = linearModules(model);
  const fits =
    state.lora.modules.every((name) => modules.includes(name)) &&
    [weights, m, v].every(({ length }) => length === parameterCount(model, state.lora, algorithm.definition)) &&
    (!reference || reference.length === loraOffsets(model, state.lora).size);
  if (!fits) throw new Error(`its adapter, made for ${state.model.name}, does not fit the model ${model.name}`);
  if ((hp.referencePolicy === 'initial') !== (reference !== undefined))
    throw new Error(`${DAMAGED}: its reference adapter does not agree with its referencePolicy`);
  return { ...state, hp };
}

/** Splits a member into the LoRA factors, which PEFT's files hold, and the content of its state file. */
export function splitState(
  model: ModelData,
  { lora, adapter, ...member }: LlmState,
): { factors: Float32Array; stateFile: z.output<typeof stateFileSchema> } {
  const { weights, ...optimiser } = adapter;
  const factors = weights.subarray(0, loraOffsets(model, lora).size);
  const rest = { ...optimiser, sha256: hashOf(factors), valueHead: weights.subarray(factors.length) };
  return { factors, stateFile: stateFileSchema.parse({ ...member, adapter: rest }) };
}

/** The inverse of `splitState`. `choose` finds the algorithm by its stored name, and `folder` is named in warnings. */
export function joinState(
  folder: string,
  model: ModelData,
  adapter: Adapter,
  stateFile: unknown,
  choose: (name: string) => LlmAlgorithm,
): LlmState {
  const { adapter: stored, ...member } = parseOptions(DAMAGED, stateFileSchema, stateFile);
  const algorithm = choose(member.algorithm);
  const { name, fingerprint } = model;
  if (member.model.fingerprint !== fingerprint)
    warn(`the adapter in ${folder} was trained on ${member.model.name}, whose weights differ from those of ${name}`);
  let state = freshAdapter(model, adapter, algorithm.definition);
  if (stored.sha256 === hashOf(adapter.weights)) {
    const weights = new Float32Array(adapter.weights.length + stored.valueHead.length);
    weights.set(adapter.weights);
    weights.set(stored.valueHead, adapter.weights.length);
    state = { ...stored, weights };
  } else {
    const andReference = stored.reference ? ', and it becomes the reference policy' : '';
    warn(`the adapter in ${folder} has changed since Finch saved it, so its optimiser starts afresh${andReference}`);
    if (stored.reference) state = { ...state, reference: adapter.weights };
  }
  return parseLlmState(
    { ...member, model: { name, fingerprint }, lora: adapter.lora, adapter: state },
    algorithm,
    model,
  );
}
