// The adapter that a member keeps as its reference policy.
import { deepEqual } from '../core/equal.js';
import type { LlmState } from './learner.js';
import { loraOffsets } from './lora.js';
import type { ModelData } from './model/data.js';

/**
 * The member with the reference that its `referencePolicy` asks for. Where it has none yet, its present adapter
 * becomes the reference.
 */
export function withReference(model: ModelData, state: LlmState): LlmState {
  const { reference, ...adapter } = state.adapter;
  if (state.hp.referencePolicy !== 'initial') return reference ? { ...state, adapter } : state;
  if (reference) return state;
  const { weights } = adapter;
  const { size } = loraOffsets(model, state.lora);
  // Members that share their weights then share their reference too.
  return { ...state, adapter: { ...adapter, reference: size === weights.length ? weights : weights.slice(0, size) } };
}

/** Throws unless the members have one reference policy. Gyms score against it, and compute its outputs only once. */
export function assertSameReference(owner: string, members: readonly LlmState[]): void {
  const [first, ...rest] = members.map(({ lora, adapter: { reference } }) => reference && { lora, reference });
  const other = rest.findIndex((reference) => !deepEqual(reference, first));
  if (other >= 0)
    throw new TypeError(
      `${owner}: members 0 and ${other + 1} have different reference policies. Make them with one call of createPopulation`,
    );
}
