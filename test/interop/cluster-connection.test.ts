import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { inspect } from 'node:util';
import { createPopulation, makeEnv, PPO, trainOnPolicy } from 'finch-rl';
import { expect, it, onTestFinished } from 'vitest';
import { bitsOf, captureWarnings, ROOT, runNode, SMALL, scratch } from '../support/helpers.js';
import { CLI, freePort, LEAK, PASSWORD, startRedis, startWorker, stop } from './cluster-support.js';

const env = await makeEnv('CartPole-v1', { numEnvs: 2 });
const pop = createPopulation(PPO, { env, size: 2, seed: 1, ...SMALL });
const train = (options) => trainOnPolicy({ env, pop, maxSteps: 256, evoSteps: 128, verbose: false, ...options });
const expected = bitsOf(await train({ workers: 0 }));
const urlAt = (port) => `redis://:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}`;

/** A run and a worker both fail with this message, and neither shows the password. */
async function expectRefusal(url, message) {
  const [error, worker] = await Promise.all([
    train({ cluster: { url } }).catch((error) => error),
    runNode([CLI, 'worker', '--redis', url]),
  ]);
  expect(error.message).toMatch(message);
  expect(worker).toMatchObject({ status: 1, stderr: expect.stringMatching(message) });
  expect(inspect([error, worker], { depth: 9, showHidden: true })).not.toMatch(LEAK);
}

/** A copy of the built package, with another version number and without the packages named. Gives its command. */
function otherInstall(without = []) {
  const folder = scratch();
  cpSync(join(ROOT, 'dist'), join(folder, 'dist'), { recursive: true });
  const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ ...manifest, version: '0.0.7' }));
  mkdirSync(join(folder, 'node_modules'));
  for (const name of readdirSync(join(ROOT, 'node_modules')).filter((name) => !without.includes(name)))
    symlinkSync(join(ROOT, 'node_modules', name), join(folder, 'node_modules', name));
  return join(folder, 'dist/cli/main.js');
}

it('a closed port, a server that never answers and a wrong password are reported', async () => {
  await expectRefusal(urlAt(await freePort()), /Cannot use Redis at redis:\/\/127.0.0.1:\d+: .*ECONNREFUSED/);
  const mute = createServer((socket) => socket.on('error', () => {}).resume()).listen(0, '127.0.0.1');
  onTestFinished(() => void mute.close());
  await once(mute, 'listening');
  await expectRefusal(urlAt(mute.address().port), /no answer within 5 s/);
  const { url, port } = await startRedis();
  await expectRefusal(url.replace('@', 'x@'), /WRONGPASS.*Check the password/);
  await expectRefusal(`redis://127.0.0.1:${port}`, /NOAUTH.*Check the password/);
  await expectRefusal(`${url}/99`, /DB index is out of range/);
});

it('TLS works through the URL, and an unknown certificate is refused', async () => {
  const folder = scratch();
  const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=finch -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'pipe' });
  const redis = await startRedis({ cert, key });
  const url = `${redis.url}/2?ca=${encodeURIComponent(cert)}`;
  const worker = await startWorker(url, folder);
  expect(bitsOf(await train({ cluster: { url } }))).toEqual(expected);
  expect(await stop(worker, 'SIGTERM')).toBe(0);
  expect(worker.output).not.toMatch(LEAK);
  await expectRefusal(redis.url, /self.signed certificate.*\?ca=/);
});

it('a run needs a worker of its version, which may join at any time', async () => {
  const warnings = captureWarnings();
  const { url } = await startRedis();
  const root = scratch();
  await expect(train({ cluster: { url, wait: 0.2 } })).rejects.toThrow(/there is no worker at .* finch worker --redis/);
  await startWorker(url, root, { cli: otherInstall() });
  await expect(train({ cluster: { url, wait: 0.2 } })).rejects.toThrow(/another version of Finch: 0\.0\.7\+\w+, and/);

  const first = setTimeout(500).then(() => startWorker(url, root));
  const second = [];
  const onGeneration = async ({ generation }) => {
    if (generation > 1) return;
    await stop(await first, 'SIGTERM');
    second.push(setTimeout(5000).then(() => startWorker(url, root)));
  };
  expect(bitsOf(await train({ cluster: { url, wait: 60 }, onGeneration }))).toEqual(expected);
  expect(warnings).toContainEqual(expect.stringMatching(/no worker at .* The run waits for up to 300 s/));
  expect((await second[0]).output).toMatch(/joined the run/);
});

it('a Redis that is out of memory fails the run', async () => {
  const redis = await startRedis();
  await startWorker(redis.url, scratch());
  const onGeneration = () => redis.call('config', 'set', 'maxmemory', '1');
  await expect(train({ cluster: { url: redis.url }, onGeneration })).rejects.toThrow(/OOM command not allowed/);
});

it('without the optional packages, the worker says what to install', async () => {
  const result = await runNode([otherInstall(['bullmq', 'ioredis']), 'worker', '--redis', urlAt(await freePort())]);
  expect(result).toMatchObject({ status: 1, stderr: expect.stringMatching(/npm install bullmq@6 ioredis@6/) });
});

it('bad usage of the command ends with status 2, and shows no password', async () => {
  const url = urlAt(await freePort());
  for (const [args, message] of [
    [[], /Usage: finch/],
    [['wroker'], /Did you mean worker/],
    [['worker'], /needs --redis URL, or the variable FINCH_REDIS_URL/],
    [['worker', url], /too many arguments/],
    [['worker', `--reddis=${url}`], /unknown option/],
    [['worker', '--redis', `redis://:${PASSWORD}@127.0.0.1:1`], /must have the form .* %2F/],
    [['worker', '--redis', url, '--workers', '0'], /a whole number/],
    [['worker', '--redis', url, '--root', 'nowhere'], /there is no folder at nowhere/],
  ]) {
    const { status, stderr } = await runNode([CLI, ...args], { env: { FINCH_REDIS_URL: '' } });
    expect([status, stderr]).toEqual([2, expect.stringMatching(message)]);
    expect(stderr).not.toMatch(LEAK);
  }
  expect(await runNode([CLI, 'worker', '--help'])).toMatchObject({ status: 0, stdout: /--root/ });
});
