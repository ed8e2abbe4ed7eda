// Which workers are there. Entries are dated by Redis's clock, since the machines' own may differ.
import type { Redis } from 'ioredis';
import { count, z } from '../core/options.js';
import type { Address } from './address.js';
import { answersOf } from './connection.js';
import { buildVersion, PREFIX, readJson } from './protocol.js';

const KEY = `${PREFIX}:workers`;
const GONE_SECONDS = 5;

const entrySchema = z.object({ name: z.string(), version: z.string(), threads: count, seen: z.number() });
type Entry = z.output<typeof entrySchema>;

export interface Roster {
  /** Of the workers that have this version. */
  threads: number;
  /** Says which workers have another, if any do. */
  strangers: string | undefined;
}

export async function signIn(redis: Redis, id: string, worker: Pick<Entry, 'name' | 'threads'>): Promise<void> {
  const [now] = await redis.time();
  const entry: Entry = { ...worker, version: buildVersion(), seen: Number(now) };
  await answersOf(redis.multi().hset(KEY, id, JSON.stringify(entry)).expire(KEY, GONE_SECONDS));
}

export async function signOut(redis: Redis, id: string): Promise<void> {
  await redis.hdel(KEY, id);
}

export async function readRoster(redis: Redis): Promise<Roster> {
  const [[now], texts] = await Promise.all([redis.time(), redis.hgetall(KEY)]);
  const others: Entry[] = [];
  let threads = 0;
  for (const [id, text] of Object.entries(texts)) {
    const entry = readJson(entrySchema, text);
    if (!entry || Number(now) - entry.seen > GONE_SECONDS) await signOut(redis, id);
    else if (entry.version === buildVersion()) threads += entry.threads;
    else others.push(entry);
  }
  const [first] = others;
  const more = others.length > 1 ? `, as do ${others.length - 1} more` : '';
  return {
    threads,
    strangers:
      first &&
      `the worker ${first.name} has another version of Finch${more}: ${first.version}, and this run has ${buildVersion()}. ` +
        'Install the same build of finch-rl on every machine, and the same release of Node if that does not help',
  };
}

/** Why no job can run. */
export function absenceOf({ strangers }: Roster, address: Address): string {
  const advice = 'Start one on any machine with: finch worker --redis URL';
  return strangers ? `no worker at ${address} fits, since ${strangers}` : `there is no worker at ${address}. ${advice}`;
}
