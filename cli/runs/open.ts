import { isLlmKind } from '../../src/agent/algorithm/llm-definition.js';
import { type Entry, Warnings } from '../config/entry.js';
import { readEntries } from '../config/read.js';
import { resolveConfig } from '../config/resolve.js';
import { isTrainerFile, resolveTrainerFile } from '../config/trainer-file.js';
import { asUsage } from '../exit.js';
import type { ConfiguredRun } from './configured-run.js';
import { episodeRun } from './episodes.js';
import { languageRun } from './language.js';
import { trainerRun } from './trainer.js';

async function runOf(file: string, entries: Entry[], warnings: Warnings): Promise<ConfiguredRun> {
  if (isTrainerFile(entries)) return trainerRun(resolveTrainerFile(file, entries, warnings));
  const resolved = await resolveConfig(file, entries, warnings);
  return isLlmKind(resolved.algorithm.kind) ? languageRun(resolved) : episodeRun(resolved);
}

/** Reads a config, lays the command's settings over it, and opens what it names. Every failure is bad usage. */
export async function openRun(file: string, overrides: readonly Entry[] = []): Promise<ConfiguredRun> {
  const warnings = new Warnings();
  const entries = [...(await readEntries(file)), ...overrides];
  const run = await asUsage(() => runOf(file, entries, warnings), file);
  warnings.print();
  return run;
}

/** Calls `use` with a config's run, and then closes its environments. */
export async function withRun<T>(
  file: string,
  overrides: readonly Entry[],
  use: (run: ConfiguredRun) => Promise<T>,
): Promise<T> {
  const run = await openRun(file, overrides);
  try {
    return await use(run);
  } finally {
    await run.close?.();
  }
}
