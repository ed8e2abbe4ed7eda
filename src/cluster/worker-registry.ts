// The registry of live workers. Entries are dated by Redis's clock, since the machines' clocks may differ.
import type { Redis } from 'ioredis';
import { count, z } from '../core/options.js';
import type { Address } from './address.js';
import { execOrThrow } from './connection.js';
import { buildVersion, PREFIX, readJson } from './protocol.js';

const KEY = `${PREFIX}:workers`;
const EXPIRY_SECONDS = 5;

const entrySchema = z.object({ name: z.string(), version: z.string(), threads: count, seen: z.number() });
type Entry = z.output<typeof entrySchema>;

export interface WorkerRegistry {
  /** The total threads of the workers that have this build. */
  threads: number;
  /** A message about the workers that have another build, if there are any. */
  versionMismatch: string | undefined;
}

/** Adds or refreshes a worker's entry, which expires unless it is refreshed. */
export async function registerWorker(redis: Redis, id: string, worker: Pick<Entry, 'name' | 'threads'>): Promise<void> {
  const [now] = await redis.time();
  const entry: Entry = { ...worker, version: buildVersion(), seen: Number(now) };
  await execOrThrow(redis.multi().hset(KEY, id, JSON.stringify(entry)).expire(KEY, EXPIRY_SECONDS));
}

export async function unregisterWorker(redis: Redis, id: string): Promise<void> {
  await redis.hdel(KEY, id);
}

/** Sums up the live workers, and removes the entries that have expired. */
export async function readRegistry(redis: Redis): Promise<WorkerRegistry> {
  const [[now], texts] = await Promise.all([redis.time(), redis.hgetall(KEY)]);
  const others: Entry[] = [];
  let threads = 0;
  for (const [id, text] of Object.entries(texts)) {
    const entry = readJson(entrySchema, text);
    if (!entry || Number(now) - entry.seen > EXPIRY_SECONDS) await unregisterWorker(redis, id);
    else if (entry.version === buildVersion()) threads += entry.threads;
    else others.push(entry);
  }
  const [first] = others;
  const more = others.length > 1 ? `, as do ${others.length - 1} more` : '';
  return {
    threads,
    versionMismatch:
      first &&
      `the worker ${first.name} has another version of Finch${more}: ${first.version}, and this run has ${buildVersion()}. ` +
        'Install the same build of finch-rl on every machine, and the same release of Node if that does not help',
  };
}

/** Explains why no worker can run a job. */
export function explainNoWorkers({ versionMismatch }: WorkerRegistry, address: Address): string {
  const advice = 'Start one on any machine with: finch worker --redis URL';
  return versionMismatch
    ? `no worker at ${address} fits, since ${versionMismatch}`
    : `there is no worker at ${address}. ${advice}`;
}
