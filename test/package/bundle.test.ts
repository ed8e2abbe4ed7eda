import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as finch from 'finch-rl';
import { expect, it } from 'vitest';
import { Agent } from '#src/agent/agent.js';
import { originOf } from '#src/core/built-in.js';
import { Box } from '#src/env/spaces.js';
import { ROOT, runNode, userProject } from '../support/helpers.js';

const inDist = (path) => pathToFileURL(join(ROOT, 'dist', path)).href;

async function evaluate(code) {
  const { stdout, stderr } = await runNode(['--input-type=module', '-e', code]);
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}

it('importing the package loads a few of its files, and of its dependencies only what acting needs', async () => {
  const cwd = userProject({
    'hooks.mjs': `import { writeSync } from 'node:fs';
      export const load = (url, context, next) => (writeSync(1, url + '\\n'), next(url, context));`,
    'main.mjs': `import { createRequire, register } from 'node:module';
      register('./hooks.mjs', import.meta.url);
      await import('finch-rl');
      console.log(Object.keys(createRequire(import.meta.url).cache).join('\\n'));`,
  });
  const loaded = (await runNode(['main.mjs'], { cwd })).stdout.replaceAll('\\', '/').split('\n');
  const own = loaded.filter((url) => url.startsWith(inDist('/')));
  expect(own).toContain(inDist('bundle.js'));
  expect(own.length).toBeLessThan(10);
  // Load another with import() where it is used, or list it under INLINED in scripts/bundle.mjs.
  const packages = loaded.flatMap((path) => path.match(/.*node_modules\/((@[^/]+\/)?[^/]+)/)?.[1] ?? []);
  expect(new Set(packages)).toEqual(new Set(['@tensorflow/tfjs-backend-cpu', '@tensorflow/tfjs-core', 'seedrandom']));
});

it('a bundled module is the same through its own file, and knows that file as its URL', () => {
  expect(Box).toBe(finch.Box);
  expect(finch.PPO.definition.module).toBe(inDist('algorithms/ppo.js'));
  expect(originOf(finch.ChatAgent)?.module).toBe(inDist('src/llm/rollouts/agents.js'));
});

it('no module is in the bundle and in its own file too', () => {
  const bundled = [...readFileSync(join(ROOT, 'dist/bundle.js'), 'utf8').matchAll(/^\/\/ (\S+)\.ts$/gm)];
  expect(bundled.length).toBeGreaterThan(100);
  const ownCode = (path) => !/^export \{[^}]*\} from '[./]+bundle.js';\n$/.test(readFileSync(path, 'utf8'));
  expect(bundled.map(([, name]) => join(ROOT, 'dist', `${name}.js`)).filter(ownCode)).toEqual([]);
});

it('classes keep their names, which messages and stack traces show', () => {
  const classes = Object.entries({ ...finch, Agent }).filter(([, value]) =>
    /^class /.test(String(typeof value === 'function' && value)),
  );
  expect(classes.length).toBeGreaterThan(20);
  expect(classes.map(([, value]) => value.name)).toEqual(classes.map(([name]) => name));
});

it("TensorFlow.js is the user's own, and has gradients from the first that is taken, beside the user's", async () => {
  const result = await evaluate(`
    import { tf } from 'finch-rl';
    import theirs from '@tensorflow/tfjs-core';
    theirs.registerGradient({ kernelName: 'Neg', gradFunc: (dy) => ({ x: () => tf.mul(dy, 7) }) });
    const slope = (f) => theirs.grad(f)(tf.scalar(3)).arraySync();
    console.log(JSON.stringify([tf === theirs, slope(tf.square), slope(tf.neg)]));`);
  expect(result).toEqual([true, 6, 7]);
});
