import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { isRecord } from '../core/options.js';
import { messageOf } from '../core/text.js';
import { writeAtomically } from './files.js';
import { isLfsPointer, LFS_ADVICE } from './tensor-file.js';

export type Json = Record<string, unknown>;

/** The object in a JSON file, or undefined if there is no such file. */
export async function readJson(path: string): Promise<Json | undefined> {
  if (!existsSync(path)) return undefined;
  try {
    const file = await readFile(path);
    if (isLfsPointer(file)) throw new Error(LFS_ADVICE);
    const { decodeUnicode } = await import('./unicode.js');
    const value: unknown = JSON.parse(decodeUnicode(file));
    if (!isRecord(value) || Array.isArray(value)) throw new Error('it holds no JSON object');
    return value;
  } catch (cause) {
    const kind = cause instanceof SyntaxError ? 'it is cut off, or not JSON: ' : '';
    throw new Error(`cannot read ${path}: ${kind}${messageOf(cause)}`, { cause });
  }
}

export function writeJson(path: string, value: Json): Promise<void> {
  return writeAtomically(path, [`${JSON.stringify(value, null, 2)}\n`]);
}
