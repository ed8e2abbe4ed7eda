// The GIFs of `finch eval`, read by Pillow.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { createPopulation, makeEnv, PPO } from 'finch-rl';
import { expect, it } from 'vitest';
import { score } from '#cli/runs/score.js';
import { written } from '../cli/support.js';
import { ROOT, SMALL, scratch } from '../support/helpers.js';

const PYTHON = join(ROOT, '.cache/venv/bin/python');
const READ = `
import json, sys
from PIL import Image, ImageSequence
image = Image.open(sys.argv[1])
frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(image)]
print(json.dumps({
    "size": image.size,
    "loop": image.info["loop"],
    "corners": [frame.getpixel((0, 0)) for frame in frames],
    "distinct": len({frame.tobytes() for frame in frames}),
}))`;

async function recorded(env, flags = {}) {
  const [agent, gif] = ['agent.safetensors', 'play.gif'].map((name) => join(scratch(), name));
  const made = await makeEnv(env.endsWith('.mjs') ? { module: env } : env);
  await createPopulation(PPO, { env: made, size: 1, seed: 1, ...SMALL })[0].save(agent);
  await made.close();
  const scores = await score(agent, { env, seed: 1, gif, ...flags }).catch((error) => {
    expect(existsSync(gif)).toBe(false);
    throw error;
  });
  return { scores, ...JSON.parse(execFileSync(PYTHON, ['-c', READ, gif], { encoding: 'utf8' })) };
}

const moduleWith = (render, length = 3) =>
  written({
    'env.mjs': `import { Discrete } from '${join(ROOT, 'dist/index.js')}';
export default class {
  observationSpace = new Discrete(2);
  actionSpace = new Discrete(2);
  data = new Uint8Array(4);
  reset() { this.time = 0; return { observation: 0 }; }
  step() { return { observation: 0, reward: 1, terminated: ++this.time === ${length}, truncated: false }; }
  ${render}
}`,
  });

it('has a frame for each step of the first scored episode', async () => {
  const { scores, corners, distinct, loop } = await recorded('CartPole-v1');
  expect([corners.length, loop]).toEqual([scores.returns[0] + 1, 0]);
  expect(distinct).toBeGreaterThan(3);
});

it('keeps the colours of a reused buffer, and thins a long episode evenly up to its last frame', async () => {
  const render =
    'render() { this.data.set([this.time >> 2, 0, 200, 255]); return { width: 1, height: 1, data: this.data }; }';
  const { corners, size } = await recorded(moduleWith(render, 600));
  expect([size, corners.length]).toEqual([[240, 240], 151]);
  for (const [index, [red, , blue]] of corners.entries())
    expect(Math.abs(red - index) + Math.abs(blue - 200)).toBeLessThan(8);
});

it('draws text, and records a game without scoring it', async () => {
  const { scores, corners, distinct } = await recorded('ConnectFour-v0');
  expect(scores).toBeUndefined();
  expect(corners.length).toBeGreaterThan(7);
  expect(distinct).toBe(corners.length);
});

it.each([
  ['', 'has no render() method'],
  ['render() { return \'<svg width="1"></svg>\'; }', 'gives SVG'],
  ['render() { return 3; }', 'render() must return text'],
  ["render() { return this.time ? 'a' : { width: 1, height: 1, data: this.data }; }", 'gave 1×1 pixels, then text'],
])('refuses the environment with "%s"', (render, message) =>
  expect(recorded(moduleWith(render))).rejects.toThrow(message),
);
