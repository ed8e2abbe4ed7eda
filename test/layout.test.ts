import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT } from './support/helpers.js';

/** Every relative import under a folder, as [importer, imported], each split into its path segments. */
function importsUnder(folder) {
  const files = readdirSync(join(ROOT, folder), { recursive: true }).filter((name) => name.endsWith('.ts'));
  return files.flatMap((name) => {
    const file = join(ROOT, folder, name);
    const targets = [...readFileSync(file, 'utf8').matchAll(/(?:from|import)\s*\(?'(\.[^']*)'/g)].map((match) =>
      join(dirname(file), match[1]),
    );
    return targets.map((target) => [file, target].map((path) => relative(ROOT, path).split(sep)));
  });
}

it('src imports nothing outside itself', () => {
  const imports = importsUnder('src');
  expect(imports.length).toBeGreaterThan(100);
  expect(imports.filter(([, to]) => to[0] !== 'src')).toEqual([]);
});

it.each(['algorithms', 'envs'])('%s imports only itself and src', (folder) => {
  expect(importsUnder(folder).filter(([, to]) => to[0] !== 'src' && to[0] !== folder)).toEqual([]);
});

it('cli imports only itself, the public API, the built-ins and src', () => {
  const imports = importsUnder('cli');
  expect(imports.length).toBeGreaterThan(0);
  expect(imports.filter(([, to]) => !['cli', 'index.js', 'algorithms', 'envs', 'src'].includes(to[0]))).toEqual([]);
});

it('the folders of src form no cycle', () => {
  let edges = importsUnder('src')
    .map(([from, to]) => [from[1], to[1]])
    .filter(([from, to]) => from !== to);
  // Peel off folders that import no other. What remains is a cycle, or leads to one.
  for (let before = Infinity; edges.length < before; ) {
    before = edges.length;
    const importers = new Set(edges.map(([from]) => from));
    edges = edges.filter(([, to]) => importers.has(to));
  }
  expect([...new Set(edges.map((edge) => edge.join(' → ')))]).toEqual([]);
});

it('examples use only the public API', () => {
  expect(importsUnder('examples').filter(([, to]) => to[0] !== 'examples')).toEqual([]);
});
