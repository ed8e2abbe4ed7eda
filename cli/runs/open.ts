import { isLlmKind } from '../../src/agent/algorithm/llm-definition.js';
import { type Entry, Notes } from '../config/entry.js';
import { readEntries } from '../config/read.js';
import { resolveConfig } from '../config/resolve.js';
import { isTrainerFile, resolveTrainerFile } from '../config/trainer-file.js';
import { asUsage } from '../exit.js';
import { episodesRecipe } from './episodes.js';
import { languageRecipe } from './language.js';
import type { Recipe } from './recipe.js';
import { trainerRecipe } from './trainer.js';

async function recipeOf(file: string, entries: Entry[], notes: Notes): Promise<Recipe> {
  if (isTrainerFile(entries)) return trainerRecipe(resolveTrainerFile(file, entries, notes));
  const resolved = await resolveConfig(file, entries, notes);
  return isLlmKind(resolved.algorithm.kind) ? languageRecipe(resolved) : episodesRecipe(resolved);
}

/** Reads a config, lays the command's settings over it, and opens what it names. Every failure is bad usage. */
export async function openRecipe(file: string, overrides: readonly Entry[] = []): Promise<Recipe> {
  const notes = new Notes();
  const entries = [...(await readEntries(file)), ...overrides];
  const recipe = await asUsage(() => recipeOf(file, entries, notes), file);
  notes.say();
  return recipe;
}
