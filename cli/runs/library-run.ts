// What the `config.json` of a training function's `runDir` says about how to score its elite.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { count, z } from '../../src/core/options.js';
import { parseJson } from '../../src/core/text.js';
import { CONFIG_FILE } from '../../src/storage/run-folder.js';

const schema = z.object({ algo: z.string(), envName: z.string(), evalSteps: count.optional() });

type LibraryRun = z.output<typeof schema>;

/** Undefined if the folder has no such file. */
export async function libraryRunIn(folder: string): Promise<LibraryRun | undefined> {
  const text = await readFile(join(folder, CONFIG_FILE), 'utf8').catch(() => '');
  return schema.safeParse(parseJson(text)).data;
}
