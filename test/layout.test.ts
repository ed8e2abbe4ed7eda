import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { describe, expect, it } from 'vitest';
import { ROOT } from './support/helpers.js';

const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const withoutComments = (text) => text.replace(/\/\*[\s\S]*?\*\/|(?<![:'"`])\/\/.*/g, '');

const filesIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => `${folder}/${name.replaceAll('\\', '/')}`);

/** A file's imports, static and dynamic. `to` is a path from the root, or the name of a package. */
function importsOf(from, extension = '.ts') {
  const pattern = /^(?:import|export)( type\b)?(?:[^;'=]*?\bfrom)?\s*'([^']+)'|\bimport\(\s*['"]([^'"]+)['"]/gm;
  return [...withoutComments(read(from)).matchAll(pattern)].map(([, type, direct, dynamic]) => {
    const name = direct ?? dynamic;
    const isLocal = name.startsWith('.');
    const to = isLocal ? posix.join(posix.dirname(from), name).replace(/\.js$/, extension) : name;
    return { from, to, isLocal, isType: Boolean(type) };
  });
}

/** The imports of `roots`, and of every file that those lead to through the imports that `follow` accepts. */
function reachedFrom(roots, follow, extension) {
  const files = new Set(roots);
  const imports = [];
  for (const file of files) {
    const own = importsOf(file, extension).filter(follow);
    imports.push(...own);
    for (const { to, isLocal } of own) if (isLocal) files.add(to);
  }
  return { files: [...files], imports };
}

const SOURCE = ['index.ts', ...['src', 'algorithms', 'envs', 'cli'].flatMap(filesIn)];
const LOCAL = SOURCE.flatMap((file) => importsOf(file)).filter(({ isLocal }) => isLocal);
const named = (imports) => imports.map(({ from, to }) => `${from} → ${to}`);

describe('the order of folders', () => {
  const claimed = [...read('docs/architecture.md').matchAll(/^\| `(src\/\w+)`/gm)].map(([, folder]) => folder);
  const rankOf = (file) => claimed.indexOf(file.split('/').slice(0, 2).join('/'));

  it('is claimed by docs/architecture.md for every folder of src', () =>
    expect(claimed.toSorted()).toEqual(readdirSync(join(ROOT, 'src')).map((name) => `src/${name}`)));

  it('lets a folder of src import only itself and those above it in that table', () => {
    const imports = LOCAL.filter(({ from }) => from.startsWith('src/'));
    expect(imports.length).toBeGreaterThan(1000);
    expect(named(imports.filter(({ from, to }) => rankOf(to) < 0 || rankOf(to) > rankOf(from)))).toEqual([]);
  });

  it.each([
    ['algorithms', /^(algorithms|src)\//],
    ['envs', /^(envs|src)\//],
    ['cli', /^(cli|algorithms|envs|src)\//],
  ])('lets %s import only %s', (folder, allowed) =>
    expect(named(LOCAL.filter(({ from, to }) => from.startsWith(`${folder}/`) && !allowed.test(to)))).toEqual([]),
  );

  it('lets examples use only the public API', () => {
    const imports = filesIn('examples').flatMap((file) => importsOf(file));
    expect(named(imports.filter(({ to, isLocal }) => (isLocal ? !to.startsWith('examples/') : to[0] === '#')))).toEqual(
      [],
    );
  });
});

it('no files import each other in a circle, not even for types', () => {
  // Removing the imports of files that import nothing, and then of those that nothing imports, leaves only circles.
  let imports = LOCAL;
  for (let before = Infinity; imports.length < before; ) {
    before = imports.length;
    const [importers, imported] = [new Set(imports.map(({ from }) => from)), new Set(imports.map(({ to }) => to))];
    imports = imports.filter(({ from, to }) => importers.has(to) && imported.has(from));
  }
  expect(named(imports)).toEqual([]);
});

describe('portable code', () => {
  const folders = [...read('docs/architecture.md').matchAll(/^\| `src\/(\w+)`[^|]*\| Yes/gm)].map(([, name]) => name);
  const roots = [...folders.flatMap((name) => filesIn(`src/${name}`)), ...filesIn('algorithms'), ...filesIn('envs')];
  const { files, imports } = reachedFrom(
    roots.filter((file) => !file.startsWith('envs/python/')),
    ({ isType, isLocal }) => !(isType && isLocal),
  );

  it('imports nothing from Node, however indirectly, and only packages that run in a browser', () => {
    const allowed =
      /^(zod|yaml|seedrandom|dequal|@tensorflow\/tfjs-(core|layers|backend-cpu)|@huggingface\/(jinja|tokenizers))(\/|$)/;
    expect(folders).toEqual(expect.arrayContaining(['engine', 'env', 'agent', 'evolution', 'training']));
    expect(named(imports.filter(({ to, isLocal }) => !isLocal && !allowed.test(to)))).toEqual([]);
  });

  it("uses none of Node's globals", () => {
    const globals = /(?<![\w.'-])(process\.[a-z]|Buffer\.|setImmediate\b|require\(|NodeJS\.|__dirname)/;
    expect(files.filter((file) => globals.test(withoutComments(read(file))))).toEqual([]);
  });
});

it("the package's declarations refer to neither zod nor Node", () => {
  const { files, imports } = reachedFrom(['dist/index.d.ts'], () => true, '.d.ts');
  expect(files.length).toBeGreaterThan(50);
  expect(named(imports.filter(({ to }) => /^(zod|node:)/.test(to) || to.endsWith('core/options.d.ts')))).toEqual([]);
});

it('every source file that docs/architecture.md names exists', () => {
  const names = [...read('docs/architecture.md').matchAll(/[`>]([\w-]+\/[\w/-]+\.ts)\b/g)].map(([, name]) => name);
  expect(names.length).toBeGreaterThan(25);
  expect(names.filter((name) => !existsSync(join(ROOT, name)) && !existsSync(join(ROOT, 'src', name)))).toEqual([]);
});
