import { adapterFiles } from '../../llm/adapter-files.js';
import { modelFiles } from '../../llm/model/files.js';
import { loopbackServer } from '../../llm/rollouts/endpoint.js';
import { readAgentState, saveAgentFolder } from './agent-folder.js';
import { loadModelData } from './load-model.js';
import { holdsModel, writeMerged } from './merge.js';
import { readAdapter, readAdapterBase } from './peft.js';
import { readTokenizerFiles } from './tokenizer-files.js';

modelFiles.provide({ loadModelData, readTokenizerFiles });
adapterFiles.provide({ readAdapterBase, readAdapter, readAgentState, saveAgentFolder, holdsModel, writeMerged });

loopbackServer.provide(async (handler) => (await import('./loopback.js')).openRoute(handler));
