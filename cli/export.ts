import { existsSync, realpathSync, statSync } from 'node:fs';
import { type Command, Option } from 'commander';
import { ELITE_FILE } from '../src/storage/run-folder.js';
import { asUsage, UsageError } from './exit.js';
import { printStatus } from './output.js';
import { loadWith, type OwnCodeFlags, ownCodeOf, withOwnCodeFlags } from './own-code.js';
import { agentAt } from './runs/folder.js';

interface Flags extends OwnCodeFlags {
  format?: 'onnx' | 'js';
  out: string;
}

async function exportAgent(path: string, flags: Flags): Promise<void> {
  const { exportPolicy, NO_LLM_EXPORT, checkExportPath } = await import('../src/export/export-policy.js');
  const { format, out } = flags;
  const file = agentAt(path);
  if (statSync(file).isDirectory()) throw new UsageError(`${path}: ${NO_LLM_EXPORT}`);
  const code = ownCodeOf(flags);
  for (const [flag, ref] of Object.entries(code)) {
    if (ref && existsSync(out) && realpathSync(out) === realpathSync(ref.module))
      throw new UsageError(`--out would replace the module that --${flag} names`);
  }
  await asUsage(() => checkExportPath('--out', out, format));
  const { files } = await exportPolicy(await loadWith(file, code), { format, path: out });
  printStatus(`wrote ${files.join(' and ')}`);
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
