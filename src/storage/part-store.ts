import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from '../core/options.js';
import { type DocumentFormat, encodeDocument, readDocument } from './document.js';
import { writeAtomically } from './files.js';

const PART: DocumentFormat = { name: 'checkpoint part', version: 1 };

export const partNameSchema = z.string().regex(/^[0-9a-f]{32}$/);

/**
 * The files that checkpoints in one folder share. Each is named by its content, so it is written once and never
 * changes.
 */
export class PartStore {
  private readonly folder: string;

  constructor(checkpointFolder: string) {
    this.folder = join(checkpointFolder, 'parts');
  }

  has(name: string): boolean {
    return existsSync(this.path(name));
  }

  /** Stores plain data as a part, unless an equal one exists. Returns the part's name. */
  async write(data: unknown): Promise<string> {
    const bytes = encodeDocument(PART, data);
    // Hashing the header is enough, since it holds all of the JSON and the tensors' checksum.
    const name = createHash('sha256').update(bytes[0]).digest('hex').slice(0, 32);
    if (!this.has(name)) await writeAtomically(this.path(name), bytes);
    return name;
  }

  read<T>(name: string, check: (data: unknown) => T): Promise<T> {
    return readDocument(PART, this.path(name), check);
  }

  /** Removes every part that is not named, and the temporary files that a killed process left. */
  async keepOnly(names: readonly string[]): Promise<void> {
    const kept = new Set(names.map((name) => `${name}.safetensors`));
    for (const file of existsSync(this.folder) ? await readdir(this.folder) : []) {
      if (/^\.?[0-9a-f]{32}\.safetensors/.test(file) && !kept.has(file))
        await rm(join(this.folder, file), { force: true });
    }
  }

  private path(name: string): string {
    return join(this.folder, `${name}.safetensors`);
  }
}
