import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, vi } from 'vitest';
import { Address } from '#src/cluster/address.js';
import { connect } from '#src/cluster/connection.js';
import { ROOT } from '../support/helpers.js';
import { writeTinyModel } from '../support/tiny-model.js';

export const CLI = join(ROOT, 'dist/cli/main.js');
export const PASSWORD = 'sw0rd/fi#sh';
/** Any part of it, as typed or as escaped. */
export const LEAK = /sw0rd|fi(#|%23)sh/;

const children = new Set();
const folders = [];

// A file that fails while it loads runs no hooks.
process.once('exit', () => {
  for (const child of children) child.kill('SIGKILL');
});

afterAll(async () => {
  await Promise.all([...children].map((child) => stop(child)));
  for (const folder of folders) rmSync(folder, { recursive: true, force: true });
});

/** Lasts as long as the test file. */
export function tempFolder() {
  folders.push(realpathSync(mkdtempSync(join(tmpdir(), 'finch-cluster-'))));
  return folders.at(-1);
}

export const until = (check) => vi.waitUntil(check, { timeout: 60_000, interval: 20 });

/** Resolves to its exit status. */
export async function stop(child, signal = 'SIGKILL') {
  if (children.has(child)) {
    child.kill(signal);
    await once(child, 'exit');
  }
  return child.exitCode;
}

/** Starts a process, and waits until it has printed `ready`. All that it prints is kept as its `output`. */
async function start(command, args, ready, env = {}) {
  const child = Object.assign(spawn(command, args, { env: { ...process.env, ...env } }), { output: '' });
  await once(child, 'spawn');
  children.add(child);
  child.once('exit', () => children.delete(child));
  await new Promise((resolve, reject) => {
    child.once('close', () => reject(new Error(`${command} ended early: ${child.output}`)));
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (data) => {
        child.output += data;
        if (ready.test(child.output)) resolve();
      });
    }
  });
  return child;
}

/** A loopback port that was open a moment ago, and is closed now. */
export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** A Redis server with a password. Given the files of a certificate, it speaks only TLS. */
export async function startRedis(tls) {
  const port = await freePort();
  const args = ['--bind', '127.0.0.1', '--dir', tempFolder(), '--save', '', '--requirepass', PASSWORD];
  if (!tls) args.push('--port', `${port}`);
  else {
    args.push('--port', '0', '--tls-port', `${port}`, '--tls-auth-clients', 'no');
    args.push('--tls-cert-file', tls.cert, '--tls-key-file', tls.key);
  }
  const url = `redis${tls ? 's' : ''}://:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}`;
  const server = {
    url,
    port,
    async start() {
      server.process = await start('redis-server', args, /Ready to accept/);
    },
    stop: () => stop(server.process),
    /** Runs one command. */
    async call(...command) {
      const client = await connect(new Address(url));
      return client.call(...command).finally(() => client.disconnect());
    },
  };
  await server.start();
  return server;
}

export function startWorker(url, root, { flags = [], cli = CLI, env = {} } = {}) {
  const args = [cli, 'worker', '--root', root, '--workers', '2', ...flags];
  return start(process.execPath, args, /is ready/, { FINCH_REDIS_URL: url, ...env });
}

/** A user's project: the test modules, and a tiny model in `model`. */
export function project() {
  const root = tempFolder();
  cpSync(join(ROOT, 'test/modules'), root, { recursive: true });
  writeFileSync(join(root, 'package.json'), '{ "type": "module" }');
  for (const folder of ['node_modules', 'model']) mkdirSync(join(root, folder));
  symlinkSync(ROOT, join(root, 'node_modules/finch-rl'), 'junction');
  writeTinyModel(join(root, 'model'), { context: 400 });
  return root;
}
