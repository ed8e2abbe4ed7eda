// A language-model agent on disk: a PEFT adapter, and beside it a file with the rest of the member.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { LlmAlgorithm } from '../../agent/algorithm/llm-definition.js';
import type { LlmState } from '../../llm/learner.js';
import type { ModelData } from '../../llm/model/data.js';
import { joinState, STATE_FILE, splitState } from '../../llm/stored-state.js';
import { type DocumentFormat, encodeDocument, readDocument } from '../../storage/document.js';
import { writeAtomically } from '../../storage/files.js';
import { readAdapter, writeAdapter } from './peft.js';

const LLM_AGENT: DocumentFormat = { name: 'llm-agent', version: 1 };

export async function saveAgentFolder(folder: string, model: ModelData, state: LlmState): Promise<void> {
  const { factors, stateFile } = splitState(model, state);
  await writeAdapter(folder, model, state.lora, factors);
  await writeAtomically(join(folder, STATE_FILE), encodeDocument(LLM_AGENT, stateFile));
}

/** The member that a folder's adapter belongs to. Undefined for an adapter that PEFT made. */
export async function readAgentState(
  folder: string,
  model: ModelData,
  choose: (name: string) => LlmAlgorithm,
): Promise<LlmState | undefined> {
  const file = join(folder, STATE_FILE);
  if (!existsSync(file)) return undefined;
  const adapter = await readAdapter(folder, model);
  return readDocument(LLM_AGENT, file, (data) => joinState(folder, model, adapter, data, choose));
}
