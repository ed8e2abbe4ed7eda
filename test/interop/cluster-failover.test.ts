import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { createPopulation, makeEnv, PPO, trainOnPolicy } from 'finch-rl';
import { expect, it, onTestFinished } from 'vitest';
import { bitsOf, captureWarnings, SMALL, scratch } from '../support/helpers.js';
import { freePort, PASSWORD, startRedis, startWorker, stop } from './cluster-support.js';

const env = await makeEnv('CartPole-v1', { numEnvs: 2 });
const pop = createPopulation(PPO, { env, size: 2, seed: 1, ...SMALL });
const train = (options) => trainOnPolicy({ env, pop, maxSteps: 512, evoSteps: 128, verbose: false, ...options });
const expected = bitsOf(await train({ workers: 0 }));

async function withWorker(url) {
  const worker = await startWorker(url, scratch(), { flags: ['--workers', '1'] });
  onTestFinished(() => stop(worker));
}

const demote = async (redis) => redis.call('replicaof', '127.0.0.1', await freePort());

it('a run outlasts a primary that is demoted for 3 s, and fails only after its patience', async () => {
  const [redis, warnings] = [await startRedis(), captureWarnings()];
  await withWorker(redis.url);
  const failovers = [];
  const failOver = async () => {
    await demote(redis);
    await setTimeout(3000);
    await redis.call('replicaof', 'no', 'one');
  };
  // The failover is not awaited, so it meets the next generation's jobs.
  const onGeneration = ({ generation }) => void (generation === 1 && failovers.push(failOver()));
  expect(bitsOf(await train({ cluster: { url: redis.url }, onGeneration }))).toEqual(expected);
  await Promise.all(failovers);
  expect(warnings).toContainEqual(expect.stringContaining('is back after a failover'));

  const cluster = { url: redis.url, patience: 3 };
  const error = await train({ cluster, onGeneration: () => demote(redis) }).catch((error) => error);
  expect(error.message).toMatch(/for 3 s \(cluster.patience\), Redis at .* takes no writes/);
  expect(error.result.fitnesses).toEqual(expected.fitnesses.slice(0, 1));
});

it('a run follows its address to the new primary', async () => {
  captureWarnings();
  const [first, second] = [await startRedis(), await startRedis()];
  let primary = first;
  // As with a name in DNS, only new connections reach the new primary.
  const proxy = createServer((client) => {
    const server = connect(primary.port, '127.0.0.1');
    client.on('error', () => server.destroy()).pipe(server);
    server.on('error', () => client.destroy()).pipe(client);
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void proxy.close());
  await once(proxy, 'listening');
  const url = `redis://:${encodeURIComponent(PASSWORD)}@127.0.0.1:${proxy.address().port}`;
  await withWorker(url);
  const onGeneration = async ({ generation }) => {
    if (generation !== 2) return;
    primary = second;
    await demote(first);
  };
  expect(bitsOf(await train({ cluster: { url, patience: 30 }, onGeneration }))).toEqual(expected);
});
