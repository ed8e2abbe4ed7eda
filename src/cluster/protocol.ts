// What coordinators and workers keep in Redis, and what they say to each other there.

import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { serialize } from 'node:v8';
import type { Store } from '../buffers/store.js';
import { whole, z } from '../core/options.js';
import { parseJson } from '../core/text.js';
import { PACKAGE, packageVersion } from '../storage/package.js';
import { parcelSchema } from './parcel.js';
import type { ReplayView } from './replay.js';

export const PREFIX = 'finch';
/** How often each side shows that it is alive, and looks for the other. */
export const TICK_MS = 1000;
/** How long a run's keys outlive its coordinator. */
export const LEASE_SECONDS = 30;

export function keysOf(session: string): Record<'lease' | 'pieces' | 'inbox', string> {
  const key = `${PREFIX}:run:${session}`;
  return { lease: `${key}:lease`, pieces: `${key}:pieces`, inbox: `${key}:inbox` };
}

let version: string | undefined;

/** The release, and a hash of its code and of Node's format for data, since two checkouts may share a number. */
export function buildVersion(): string {
  if (version) return version;
  const hash = createHash('sha256').update(serialize(null));
  const names = readdirSync(PACKAGE, { recursive: true, encoding: 'utf8' }).map((name) => name.replaceAll(sep, '/'));
  for (const name of names.sort()) if (name.endsWith('.js')) hash.update(readFileSync(join(PACKAGE, name)));
  version = `${packageVersion()}+${hash.digest('hex').slice(0, 8)}`;
  return version;
}

/** Each version has a queue of its own, so no worker ever takes a job of another. */
export function queueName(): string {
  return `jobs-${buildVersion()}`;
}

/** What the cluster needs to know of a job. Its other fields travel as they are. */
export interface ClusterJob {
  slot: number;
  /** Zero for a job that only scores. */
  budget: number;
  replay?: { store: Store };
}

/** A job as it is stored: with a description of its replay buffer in place of the buffer. */
export interface PackedJob {
  job: Omit<ClusterJob, 'replay'> & { replay?: object };
  replay: ReplayView | undefined;
}

/** All that a BullMQ job holds. `setup` is the same for every job of a run. */
export const ticketSchema = z.object({ session: z.uuid(), job: whole, setup: parcelSchema, content: parcelSchema });
export type Ticket = z.output<typeof ticketSchema>;

/** From a worker to the coordinator, about one job. */
export const noteSchema = z.intersection(
  z.object({ job: whole, warnings: z.array(z.string()).default([]) }),
  z.discriminatedUnion('type', [
    z.object({ type: z.literal('progress'), steps: z.number() }),
    z.object({ type: z.literal('again') }),
    z.object({ type: z.literal('done'), steps: z.number(), result: parcelSchema }),
    z.object({ type: z.literal('failed'), reason: z.string() }),
    z.object({ type: z.literal('lost') }),
  ]),
);
export type Note = z.input<typeof noteSchema>;

/** What a text from Redis holds, or undefined if it is not of the schema. */
export function readJson<T>(schema: z.ZodType<T>, text: string): T | undefined {
  return schema.safeParse(parseJson(text)).data;
}
