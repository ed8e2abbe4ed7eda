import { isLlmKind } from '../../src/agent/algorithm/llm-definition.js';
import type { MaybePromise } from '../../src/core/promise.js';
import { type KeyNames, withKeyNames } from '../../src/training/spec/key-names.js';
import { type Entry, Warnings } from '../config/entry.js';
import { fileKeyNames, trainerFileKeyNames } from '../config/key-names.js';
import { readEntries } from '../config/read.js';
import { resolveConfig } from '../config/resolve.js';
import { isTrainerFile, resolveTrainerFile } from '../config/trainer-file.js';
import { asUsage } from '../exit.js';
import type { ConfiguredRun } from './configured-run.js';
import { episodeRun } from './episodes.js';
import { languageRun } from './language.js';
import { trainerRun } from './trainer.js';

type OpenRun = ConfiguredRun & { keyNames: KeyNames };

async function runOf(file: string, entries: Entry[], warnings: Warnings): Promise<OpenRun> {
  const opened = async (keyNames: KeyNames, open: () => MaybePromise<ConfiguredRun>): Promise<OpenRun> => ({
    ...(await withKeyNames(keyNames, open)),
    keyNames,
  });
  if (isTrainerFile(entries)) {
    const trainer = await asUsage(() => resolveTrainerFile(file, entries, warnings));
    return opened(trainerFileKeyNames(trainer.algorithm), () => trainerRun(trainer));
  }
  const resolved = await resolveConfig(file, entries, warnings);
  const { algorithm } = resolved;
  return opened(fileKeyNames(algorithm), () => (isLlmKind(algorithm.kind) ? languageRun : episodeRun)(resolved));
}

/** Reads a config, lays the command's settings over it, and opens what it names. Every failure is bad usage. */
export async function openRun(file: string, overrides: readonly Entry[] = []): Promise<OpenRun> {
  const warnings = new Warnings();
  const entries = [...(await readEntries(file)), ...overrides];
  const run = await asUsage(() => runOf(file, entries, warnings), file);
  warnings.print();
  return run;
}

/** Calls `use` with a config's run, and then closes its environments. Errors and warnings name the config's keys. */
export async function withRun<T>(
  file: string,
  overrides: readonly Entry[],
  use: (run: ConfiguredRun) => Promise<T>,
): Promise<T> {
  const run = await openRun(file, overrides);
  try {
    return await withKeyNames(run.keyNames, () => use(run));
  } finally {
    await run.close?.();
  }
}
