import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { listCommands } from '../../scripts/api/commands.mjs';
import { ROOT, userProject } from '../support/helpers.js';
import { listMembers, MEMBERS_FILE, missingMembers } from './members.js';

const read = (path) => readFileSync(path, 'utf8').replaceAll('\r\n', '\n');
const [, commands, declarations] = read(join(ROOT, 'test/fixtures/release/api.txt')).split(/^# .*$/m);
const members = read(MEMBERS_FILE).trim().split('\n');

/** Each command in some help texts, alone and with each of its flags. */
const usagesIn = (help) =>
  help
    .split(/^Usage: /m)
    .slice(1)
    .flatMap((text) => {
      const [command] = text.match(/^finch( [\w-]+)*/);
      const flags = [...text.matchAll(/^ {2}(?:(-\w), )?(--[\w-]+)/gm)].flatMap(([, ...names]) =>
        names.filter(Boolean),
      );
      return [command, ...flags.map((flag) => `${command} ${flag}`)];
    });

describe('nothing is removed from the release', () => {
  it('of its commands and flags', async () => {
    const released = usagesIn(commands);
    expect(released).toEqual(expect.arrayContaining(['finch -V', 'finch doctor', 'finch train --dry-run']));
    const current = usagesIn((await listCommands(join(ROOT, 'dist/cli/main.js'))).join('\n'));
    expect(released.filter((usage) => !current.includes(usage))).toEqual([]);
  });

  it('of its exports and their members', async () => {
    expect(await missingMembers(ROOT, members), 'test/release/members.ts explains these paths').toEqual([]);
  });
});

it("the recorded members cover every export in the release's listing", () => {
  const listed = declarations
    .trim()
    .split('\n\n')
    .map((text) => (text.match(/^export \{ \w+ as (\w+)/m) ?? text.match(/^(?:abstract )?\w+ (\w+)/))[1]);
  const recorded = new Set(members.map((line) => line.match(/^\w+ (\w+)/)[1]));
  expect(listed.length).toBeGreaterThan(150);
  expect(listed.filter((name) => !recorded.has(name))).toEqual([]);
});

it('the comparison of members finds what is removed, however the rest is declared', async () => {
  const build = (values, types) =>
    userProject({ 'package.json': '{ "type": "module" }', 'dist/index.js': values, 'dist/index.d.ts': types });
  const before = await listMembers(
    build(
      'export const run = 0, Box = 0;',
      `interface Base { seed?: number; log: { path: string; level: 'low' | 'high' }[] }
      export interface Options extends Base { size: number }
      export declare class Box { constructor(options: { low: number }); size: number; static of(): Box }
      export declare function run(options: Options): Promise<{ steps: number; best: number }>;
      export {};`,
    ),
  );
  const after = build(
    'export const run = 0;',
    `type Derived<T> = { [K in keyof T]?: T[K] };
    export type Options = Derived<{ size: number; added: 1; log: readonly { level: 'low' }[] }>;
    declare class Box { private size }
    export declare const run: (options: Options) => Promise<Derived<{ steps: number }>>;
    export type { Box };`,
  );
  expect(await missingMembers(after, before)).toEqual([
    'type Box.size',
    'type Options.seed',
    'type Options.log[].path',
    "type Options.log[].level='high'",
    'value Box',
    'value run().best',
  ]);
});
