import { existsSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Command, Option } from 'commander';
import { messageOf } from '../src/core/text.js';
import { ELITE_FILE, ELITE_FOLDER } from '../src/storage/run-folder.js';
import { UsageError } from './exit.js';
import { say } from './output.js';
import { loadWith, type OwnCodeFlags, ownCodeOf, withOwnCodeFlags } from './own-code.js';

interface Flags extends OwnCodeFlags {
  format?: 'onnx' | 'js';
  out: string;
}

/** `llmAdvice` is the error for a language model's folder. */
function agentFile(path: string, llmAdvice: string): string {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found) throw new UsageError(`there is no agent file or run folder at ${path}`);
  if (!found.isDirectory()) return path;
  if (existsSync(join(path, ELITE_FILE))) return join(path, ELITE_FILE);
  const isAdapter = [path, join(path, ELITE_FOLDER)].some((folder) => existsSync(join(folder, 'adapter_config.json')));
  throw new UsageError(isAdapter ? `${path}: ${llmAdvice}` : `the folder ${path} holds no ${ELITE_FILE}`);
}

async function exportAgent(path: string, flags: Flags): Promise<void> {
  const { exportPolicy, NO_LLM_EXPORT, planExport } = await import('../src/export/export-policy.js');
  const { format, out } = flags;
  const file = agentFile(path, NO_LLM_EXPORT);
  const code = ownCodeOf(flags);
  for (const [flag, ref] of Object.entries(code)) {
    if (ref && existsSync(out) && realpathSync(out) === realpathSync(ref.module))
      throw new UsageError(`--out would replace the module that --${flag} names`);
  }
  await planExport('--out', out, format).catch((error) => {
    throw new UsageError(messageOf(error));
  });
  const { files } = await exportPolicy(await loadWith(file, code), { format, path: out });
  say(`wrote ${files.join(' and ')}`);
}

export function addExport(program: Command): void {
  const command = program
    .command('export')
    .description("Write an agent's policy as ONNX, or as an ES module with no dependencies")
    .argument('<agent>', `an agent file, or a run folder that holds ${ELITE_FILE}`)
    .addOption(new Option('--format <format>', 'by default, the one that --out ends with').choices(['onnx', 'js']))
    .requiredOption('--out <file>', 'FILE.onnx, FILE.js or FILE.mjs; the types of a module go beside it');
  withOwnCodeFlags(command).action(exportAgent);
}
