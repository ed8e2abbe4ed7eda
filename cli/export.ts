import { existsSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Command, Option } from 'commander';
import type { ModuleRef } from '../src/core/modules.js';
import { messageOf } from '../src/core/text.js';
import { UsageError } from './exit.js';

const ELITE = 'elite.safetensors';

interface Flags {
  format?: 'onnx' | 'js';
  out: string;
  algorithm?: string;
  algorithmOptions?: string;
  network?: string;
  networkOptions?: string;
}

/** `llmAdvice` is the error for a language model's folder. */
function agentFile(path: string, llmAdvice: string): string {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found) throw new UsageError(`there is no agent file or run folder at ${path}`);
  if (!found.isDirectory()) return path;
  if (existsSync(join(path, ELITE))) return join(path, ELITE);
  const isAdapter = [path, join(path, 'elite')].some((folder) => existsSync(join(folder, 'adapter_config.json')));
  throw new UsageError(isAdapter ? `${path}: ${llmAdvice}` : `the folder ${path} holds no ${ELITE}`);
}

/** From `FILE` or `FILE#EXPORT`, and the JSON of its options. */
function moduleRef(
  flag: string,
  given: string | undefined,
  json: string | undefined,
  out: string,
): ModuleRef | undefined {
  if (given === undefined) {
    if (json !== undefined) throw new UsageError(`${flag}-options needs ${flag}`);
    return undefined;
  }
  const [, module = given, exportName] = (!existsSync(given) && given.match(/^(.+)#([\w$]+)$/)) || [];
  if (!statSync(module, { throwIfNoEntry: false })?.isFile())
    throw new UsageError(`${flag}: there is no module file at ${module}`);
  if (existsSync(out) && realpathSync(out) === realpathSync(module))
    throw new UsageError(`--out would replace the module that ${flag} names`);
  try {
    return { module, exportName, options: json === undefined ? undefined : JSON.parse(json) };
  } catch (error) {
    throw new UsageError(`${flag}-options must be JSON: ${messageOf(error)}`);
  }
}

async function exportAgent(path: string, flags: Flags): Promise<void> {
  const { exportPolicy, NO_LLM_EXPORT, planExport } = await import('../src/export/export-policy.js');
  const { loadAgent } = await import('../algorithms/load-agent.js');
  const { format, out } = flags;
  const file = agentFile(path, NO_LLM_EXPORT);
  const algorithm = moduleRef('--algorithm', flags.algorithm, flags.algorithmOptions, out);
  const network = moduleRef('--network', flags.network, flags.networkOptions, out);
  await planExport('--out', out, format).catch((error) => {
    throw new UsageError(messageOf(error));
  });
  const agent = await loadAgent(file, { algorithm, network }).catch((error) => {
    const advice = messageOf(error).replace(/loadAgent\(path, \{ (\w+) \}\)/, '--$1 MODULE');
    throw advice === messageOf(error) ? error : new UsageError(advice);
  });
  const { files } = await exportPolicy(agent, { format, path: out });
  console.error(`finch: wrote ${files.join(' and ')}`);
}

export function addExport(program: Command): void {
  program
    .command('export')
    .description("Write an agent's policy as ONNX, or as an ES module with no dependencies")
    .argument('<agent>', `an agent file, or a run folder that holds ${ELITE}`)
    .addOption(new Option('--format <format>', 'by default, the one that --out ends with').choices(['onnx', 'js']))
    .requiredOption('--out <file>', 'FILE.onnx, FILE.js or FILE.mjs; the types of a module go beside it')
    .option('--algorithm <module>', 'your own algorithm: FILE for its default export, or FILE#EXPORT')
    .option('--algorithm-options <json>', 'the options, if that export is a function')
    .option('--network <module>', 'your own network, in the same form')
    .option('--network-options <json>', 'the options, if that export is a function')
    .action(exportAgent);
}
