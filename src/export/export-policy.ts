import { open } from 'node:fs/promises';
import { extname } from 'node:path';
import type { Agent } from '../agent/agent.js';
import { isLlmKind } from '../agent/algorithm/llm-definition.js';
import { isMember } from '../agent/member/member.js';
import { parseOptions, pathSchema, z } from '../core/options.js';
import { show } from '../core/text.js';
import { assertWritable, writeAtomically } from '../storage/files.js';
import type { Policy } from './policy.js';

export interface ExportOptions {
  /** ONNX, or an ES module with no dependencies. Default: the one that `path` ends with. */
  format?: 'onnx' | 'js';
  /** The file to write, ending with `.onnx`, `.js` or `.mjs`. A module's types go beside it, as `.d.ts` or `.d.mts`. */
  path: string | URL;
}

const OWNER = 'exportPolicy';
const FORMATS: Record<string, ExportOptions['format']> = { '.onnx': 'onnx', '.js': 'js', '.mjs': 'js' };
const EXTENSIONS = { onnx: '.onnx', js: '.js or .mjs' };

/** @internal */
export const NO_LLM_EXPORT =
  "a language model's agent has no policy to export. The folder that agent.save writes is a PEFT adapter, and " +
  'agent.merge(folder) writes a whole model; both open in transformers';

const schema = z.strictObject({ format: z.enum(['onnx', 'js']).optional(), path: pathSchema });

/** Detects a safetensors file by its content, since an agent's file may have any name or be behind a link. */
async function isSafetensors(path: string): Promise<boolean> {
  const file = await open(path, 'r').catch(() => undefined);
  if (!file) return false;
  try {
    const { buffer } = await file.read(Buffer.alloc(10), 0, 10, 0);
    // Bytes 4 to 9 are the upper half of the header's length, which is zero, and the start of the header's JSON.
    return buffer.toString('latin1', 4) === '\0\0\0\0{"';
  } finally {
    await file.close();
  }
}

/**
 * Returns the format and the files to write, and throws if any may not be written. `option` names the path in errors.
 * @internal
 */
export async function checkExportPath(option: string, path: string, requested: ExportOptions['format']) {
  const format = FORMATS[extname(path)];
  if (!format || (requested ?? format) !== format) {
    const wanted = requested ? `${EXTENSIONS[requested]} for the format ${requested}` : '.onnx, .js or .mjs';
    throw new TypeError(`${option} must end with ${wanted}, got ${show(path)}`);
  }
  const files = format === 'js' ? [path, path.replace(/\.(m?)js$/, '.d.$1ts')] : [path];
  for (const file of files) {
    await assertWritable(option, file);
    if (await isSafetensors(file))
      throw new Error(`${option}: ${file} holds an agent or other weights, and an export never replaces those`);
  }
  return { format, files };
}

/** The code of a module, and its types. */
async function moduleFiles(agent: Agent<unknown>, policy: Policy): Promise<string[]> {
  const estimates = (await import('./js/estimates.js')).estimatesOf(agent, policy);
  const code = await (await import('./js/module.js')).moduleOf(policy, estimates);
  return [code, (await import('./js/types.js')).typesOf(policy, estimates)];
}

/** Writes an agent's policy, with its normaliser and action scaling, in a form that runs without Finch. */
export async function exportPolicy(agent: Agent<unknown>, options: ExportOptions): Promise<{ files: string[] }> {
  if (!isMember(agent)) throw new TypeError(`${OWNER}: expected an agent, such as loadAgent gives, got ${show(agent)}`);
  if (isLlmKind(agent.algorithm.kind)) throw new TypeError(`${OWNER}: ${NO_LLM_EXPORT}`);
  const { path, format: requested } = parseOptions(OWNER, schema, options);
  const { format, files } = await checkExportPath(`${OWNER}: path`, path, requested);
  const policy = (await import('./policy.js')).policyOf(agent);
  const contents =
    format === 'onnx' ? [(await import('./onnx/model.js')).onnxOf(policy)] : await moduleFiles(agent, policy);
  for (const [i, file] of files.entries()) await writeAtomically(file, [contents[i]]);
  return { files };
}
