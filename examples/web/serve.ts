// Trains a CartPole agent, exports it as an ES module, and serves a page that plays it. After `npm run build`:
//   npx tsx examples/web/serve.ts
import { copyFile, readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { createPopulation, exportPolicy, makeEnv, PPO, TournamentSelection, trainOnPolicy } from 'finch-rl';

const FOLDER = 'runs/web';

// Training episodes are longer than the usual 500 steps, since the episode on the page never ends.
const env = await makeEnv('CartPole-v1', { numEnvs: 8, maxEpisodeSteps: 3000 });
const pop = createPopulation(PPO, { env, size: 4, seed: 1 });
const tournament = new TournamentSelection();
const { elite } = await trainOnPolicy({ env, pop, maxSteps: 200_000, target: 3000, tournament });

await exportPolicy(elite, { format: 'js', path: join(FOLDER, 'policy.js') });
await copyFile(new URL('./index.html', import.meta.url), join(FOLDER, 'index.html'));

// Browsers import no modules from file: URLs. Any static server would do in place of this one.
const files = new Map([
  ['/', { name: 'index.html', type: 'text/html' }],
  ['/policy.js', { name: 'policy.js', type: 'text/javascript' }],
]);
const server = createServer(async ({ url = '' }, response) => {
  const file = files.get(url);
  if (file) response.writeHead(200, { 'content-type': file.type }).end(await readFile(join(FOLDER, file.name)));
  else response.writeHead(404).end();
});
server.listen(0, '127.0.0.1', () => {
  const { port } = server.address() as AddressInfo;
  console.log(`The site is in ${FOLDER}. Open http://127.0.0.1:${port}/ to watch, and press Ctrl-C to stop.`);
});
