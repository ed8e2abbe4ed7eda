// A cluster on this machine: its own Redis on a free loopback port, and worker processes.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { ClusterOptions } from 'finch-rl';
import { Redis } from 'ioredis';

const root = fileURLToPath(new URL('../..', import.meta.url));

export interface LocalCluster {
  cluster: ClusterOptions;
  /** The bytes that Redis has received and sent so far, and its processor time. */
  usage(): Promise<{ bytes: number; seconds: number }>;
}

export async function withCluster<T>(workers: number, threads: number, use: (local: LocalCluster) => Promise<T>) {
  const children: ChildProcess[] = [];
  const start = (command: string, args: string[], ready: RegExp): Promise<void> =>
    new Promise((resolve, reject) => {
      const child = spawn(command, args);
      children.unshift(child);
      let output = '';
      child.once('error', reject).once('close', () => reject(new Error(`${command} ended: ${output}`)));
      for (const stream of [child.stdout, child.stderr]) {
        stream.on('data', (data) => {
          output += data;
          if (ready.test(output)) resolve();
        });
      }
    });
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  const url = `redis://127.0.0.1:${port}`;
  const folder = mkdtempSync(join(tmpdir(), 'finch-'));
  const redis = new Redis(url, { lazyConnect: true });
  try {
    await start('redis-server', ['--bind', '127.0.0.1', '--port', `${port}`, '--dir', folder, '--save', ''], /Ready/);
    const args = [join(root, 'dist/cli/main.js'), 'worker', '--redis', url, '--root', root, '--workers', `${threads}`];
    await Promise.all(Array.from({ length: workers }, () => start(process.execPath, args, /is ready/)));
    const usage = async () => {
      const info = (await redis.info('stats')) + (await redis.info('cpu'));
      const total = (pattern: RegExp) => [...info.matchAll(pattern)].reduce((sum, [, value]) => sum + Number(value), 0);
      return {
        bytes: total(/total_net_(?:in|out)put_bytes:(\d+)/g),
        seconds: total(/used_cpu_(?:sys|user):([\d.]+)/g),
      };
    };
    return await use({ cluster: { url, root }, usage });
  } finally {
    redis.disconnect();
    for (const child of children) child.kill('SIGKILL');
    rmSync(folder, { recursive: true, force: true });
  }
}
