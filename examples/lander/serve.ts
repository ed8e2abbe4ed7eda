// Trains a lander's pilot, exports it, and serves a page in which it flies, or you do. After `npm run build`:
//   npx tsx examples/lander/serve.ts [--seed 1] [--play lander-play.json]
import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { evaluate, exportPolicy } from 'finch-rl';
import { createServer } from 'vite';
import { HARDEST } from './game.js';
import { clone, improve, openLevel } from './train.js';

const POLICY = resolve('runs/lander/policy.js');
const { values } = parseArgs({ options: { seed: { type: 'string', default: '1' }, play: { type: 'string' } } });
const seed = Number(values.seed);

const cloned = await clone(seed, values.play && JSON.parse(await readFile(values.play, 'utf8')));
const { elite } = await improve(cloned, seed);
for (const level of [0, HARDEST]) {
  const env = await openLevel(level);
  const landings = async (agent: typeof cloned) =>
    (await evaluate(agent, env, { episodes: 100, seed })).returns.filter(Boolean).length;
  console.log(
    `level ${level}: of 100 tries, the clone lands ${await landings(cloned)} and the trained bot ${await landings(elite)}`,
  );
}
await exportPolicy(elite, { path: POLICY });

const server = await createServer({
  root: fileURLToPath(new URL('.', import.meta.url)),
  resolve: { alias: { 'lander-policy': POLICY } },
  server: { host: '127.0.0.1', port: 0 },
  cacheDir: resolve('runs/lander/vite'),
});
await server.listen();
console.log(`Open ${server.resolvedUrls?.local[0]} to watch or play, and press Ctrl-C to stop.`);
