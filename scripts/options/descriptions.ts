// An option's description is the comment above its declaration.
import { readFileSync } from 'node:fs';
import type { Option } from '#src/training/spec/option.js';
import { GROUPS } from '#src/training/spec/options.js';

export interface DescribedOption extends Option {
  name: string;
  description: string;
}

/** For each object that `opening` finds in a file of `src/training/spec`, its fields' comments by name. */
function commentsIn(file: string, opening: RegExp): Map<string, Map<string, string>> {
  const source = readFileSync(new URL(`../../src/training/spec/${file}`, import.meta.url), 'utf8');
  const [, ...pieces] = source.split(opening);
  const groups = new Map<string, Map<string, string>>();
  for (let at = 0; at < pieces.length; at += 2) {
    const comments = pieces[at + 1].matchAll(/\/\*\* (.+) \*\/\n\s*(\w+): option\(/g);
    groups.set(pieces[at], new Map([...comments].map(([, text, name]) => [name, text])));
  }
  return groups;
}

/** The run's options, in their groups. */
export async function describedGroups(): Promise<{ title: string; options: DescribedOption[] }[]> {
  const declared: Record<string, unknown> = await import('#src/training/spec/options.js');
  const descriptions = new Map<unknown, string>();
  for (const [group, comments] of commentsIn('options.ts', /^export const (\w+) = \{$/m))
    for (const [name, text] of comments) descriptions.set(Reflect.get(declared[group] as object, name), text);
  return GROUPS.map(({ title, options }) => ({
    title,
    options: Object.entries(options).map(([name, option]) => {
      const description = descriptions.get(option);
      if (!description) throw new Error(`The option ${name} needs a one-line comment above it`);
      return { ...option, name, description };
    }),
  }));
}

/** The descriptions of the keys that only AgentTrainer's config has, by dotted key. */
export function trainerDescriptions(): [key: string, description: string][] {
  const sections = commentsIn('trainer-config.ts', /^(?: {2}|const )(\w+)(?::| =) \{$/m);
  return [...sections].flatMap(([section, comments]) =>
    [...comments].map(([name, text]): [string, string] => [
      section === 'TOP_LEVEL' ? name : `${section}.${name}`,
      text,
    ]),
  );
}
