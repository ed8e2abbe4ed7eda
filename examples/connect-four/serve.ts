// Trains a Connect Four bot by self-play, exports it, and serves a page that plays it. After `npm run build`:
//   npx tsx examples/connect-four/serve.ts [--steps 5000000]
//   npx tsx examples/connect-four/serve.ts --agent runs/connect-four/elite.safetensors
import { copyFile, readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { createPopulation, exportPolicy, loadAgent, makeEnv, PPO, TournamentSelection, trainSelfPlay } from 'finch-rl';

const FOLDER = 'runs/connect-four';
const { values } = parseArgs({ options: { steps: { type: 'string' }, agent: { type: 'string' } } });
if (values.agent && values.steps) throw new Error('Give --steps to train a bot, or --agent to use one, but not both');

async function train(totalSteps: number) {
  const env = await makeEnv('ConnectFour-v0', { numEnvs: 64 });
  const pop = createPopulation(PPO, { env, size: 2, seed: 1 });
  const { elite } = await trainSelfPlay({ env, pop, totalSteps, tournament: new TournamentSelection() });
  await elite.save(join(FOLDER, 'elite.safetensors'));
  return elite;
}

const agent = values.agent ? await loadAgent(values.agent) : await train(Number(values.steps ?? 5_000_000));
await exportPolicy(agent, { path: join(FOLDER, 'policy.js') });
const PAGE = ['index.html', 'page.js', 'game.js'];
for (const name of PAGE) await copyFile(new URL(name, import.meta.url), join(FOLDER, name));

// Browsers import no modules from file: URLs. Any static server would do in place of this one.
const server = createServer(async ({ url = '' }, response) => {
  const name = url.slice(1) || 'index.html';
  if (![...PAGE, 'policy.js'].includes(name)) return void response.writeHead(404).end();
  const type = name.endsWith('.js') ? 'text/javascript' : 'text/html';
  response.writeHead(200, { 'content-type': type }).end(await readFile(join(FOLDER, name)));
});
server.listen(0, '127.0.0.1', () => {
  const { port } = server.address() as AddressInfo;
  console.log(`The site is in ${FOLDER}. Open http://127.0.0.1:${port}/ to play, and press Ctrl-C to stop.`);
});
