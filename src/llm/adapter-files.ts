import type { LlmAlgorithm } from '../agent/algorithm/llm-definition.js';
import { Service } from '../core/service.js';
import type { Frozen } from '../engine/index.js';
import type { LlmState } from './learner.js';
import type { Adapter, Lora } from './lora.js';
import type { ModelData } from './model/data.js';

/** Reads and writes adapter folders, and writes models with an adapter merged in. */
interface AdapterFiles {
  /** The model that a folder's adapter was trained on: a hub id or a folder. */
  readAdapterBase(folder: string): Promise<{ name: string; revision?: string }>;
  /** Reads an adapter that Finch or PEFT wrote. */
  readAdapter(folder: string, model: ModelData): Promise<Adapter>;
  /** The member that a folder's adapter belongs to. Undefined for an adapter that PEFT made. */
  readAgentState(
    folder: string,
    model: ModelData,
    choose: (name: string) => LlmAlgorithm,
  ): Promise<LlmState | undefined>;
  /** Writes a PEFT adapter, and beside it a file with the rest of the member. */
  saveAgentFolder(folder: string, model: ModelData, state: LlmState): Promise<void>;
  holdsModel(folder: string): boolean;
  /** Writes the model with the adapter added in, as a plain model folder. */
  writeMerged(
    folder: string,
    model: ModelData,
    lora: Lora,
    weights: Float32Array,
    dtype: Frozen['precision'],
  ): Promise<void>;
}

export const adapterFiles = new Service<AdapterFiles>('Reading or writing an adapter');
