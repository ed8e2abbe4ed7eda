import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';

const read = (name) => JSON.parse(readFileSync(new URL(`../../${name}`, import.meta.url), 'utf8'));

it('pins every TensorFlow.js package to one exact version, since the engine patches its internals', () => {
  const { dependencies, devDependencies, peerDependencies } = read('package.json');
  const version = dependencies['@tensorflow/tfjs-core'];
  expect(version).toMatch(/^\d+\.\d+\.\d+$/);
  for (const [name, range] of [dependencies, devDependencies, peerDependencies].flatMap(Object.entries)) {
    if (name.startsWith('@tensorflow/')) expect(range, name).toBe(version);
  }
});

it('locks no package to a registry', () => {
  const { packages } = read('package-lock.json');
  expect(Object.keys(packages).filter((path) => packages[path].resolved)).toEqual([]);
});
