// The model that `finch serve` and `finch chat` are given, and the flags that they share.
import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { isPlainObject } from '../src/core/options.js';
import { parseJson } from '../src/core/text.js';
import type { Device } from '../src/engine/index.js';
import type { LanguageModel } from '../src/llm/language-model.js';
import { asUsage, UsageError } from './exit.js';

export interface ModelFlags {
  model?: string;
  device: Device;
  templateVariables?: Record<string, unknown>;
}

function variablesOf(text: string): Record<string, unknown> {
  const variables = parseJson(text);
  if (isPlainObject(variables)) return variables;
  throw new InvalidArgumentError('It must be a JSON object, such as {"enable_thinking": false}.');
}

export function withModelFlags(command: Command): Command {
  return command
    .argument('<model>', "a hub id, or the folder of a model, an adapter or a language model's run")
    .option('--model <name>', 'the base model of an adapter, in place of the one that it names')
    .addOption(new Option('--device <name>', 'where to generate').choices(['cpu', 'cuda', 'webgpu']).default('cpu'))
    .option('--template-variables <json>', 'variables for the chat template', variablesOf);
}

export async function openModel(source: string, flags: ModelFlags): Promise<LanguageModel> {
  await import('../src/node/install.js');
  const [{ loadAgent }, { loadModel }, { eliteIn }] = await Promise.all([
    import('../algorithms/load-agent.js'),
    import('../src/llm/language-model.js'),
    import('./runs/folder.js'),
  ]);
  const adapter = existsSync(join(source, 'adapter_config.json')) ? source : eliteIn(source);
  if (statSync(adapter ?? source, { throwIfNoEntry: false })?.isFile())
    throw new UsageError(`${adapter ?? source} is a file. Give the folder of a language model or of its adapter`);
  if (!adapter && flags.model !== undefined) throw new UsageError(`--model is for an adapter, and ${source} is none`);
  return asUsage(async () => {
    const model = adapter
      ? (await loadAgent(adapter, { model: flags.model as string })).modelWithAdapter()
      : await loadModel(source);
    // One token shows now whether the device works.
    await model.generate('.', { template: false, maxNewTokens: 1, device: flags.device });
    return model;
  });
}
