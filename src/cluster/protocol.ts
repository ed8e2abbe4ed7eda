// The Redis keys and the messages that coordinators and workers share.

import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { serialize } from 'node:v8';
import type { Store, StoreShape } from '../buffers/store.js';
import { whole, z } from '../core/options.js';
import { parseJson } from '../core/text.js';
import { PACKAGE, packageVersion } from '../storage/package.js';
import { type BlobRef, blobRefSchema } from './blob.js';

export const PREFIX = 'finch';
/** How often coordinators and workers send a heartbeat and check on each other. */
export const TICK_MS = 1000;
/** How long a run's keys outlive its coordinator. */
export const LEASE_SECONDS = 30;

export function keysOf(runId: string): Record<'lease' | 'chunks' | 'inbox', string> {
  const key = `${PREFIX}:run:${runId}`;
  return { lease: `${key}:lease`, chunks: `${key}:chunks`, inbox: `${key}:inbox` };
}

let version: string | undefined;

/**
 * The package's version, plus a hash of its code and of Node's serialization format, since two checkouts with different
 * code may have the same version.
 */
export function buildVersion(): string {
  if (version) return version;
  const hash = createHash('sha256').update(serialize(null));
  const names = readdirSync(PACKAGE, { recursive: true, encoding: 'utf8' }).map((name) => name.replaceAll(sep, '/'));
  for (const name of names.sort()) if (name.endsWith('.js')) hash.update(readFileSync(join(PACKAGE, name)));
  version = `${packageVersion()}+${hash.digest('hex').slice(0, 8)}`;
  return version;
}

/** Each build has its own queue, so a worker never takes a job from another build. */
export function queueName(): string {
  return `jobs-${buildVersion()}`;
}

/** The fields of a job that the cluster reads. Any others are sent unchanged. */
export interface ClusterJob {
  slot: number;
  /** Zero for a job that only scores. */
  budget: number;
  replay?: { store: Store };
}

/** A snapshot of a log: its newest link, the index of its first entry, and the index after its last. */
export interface LogView {
  head: BlobRef | undefined;
  start: number;
  end: number;
}

/** How a job refers to its replay buffer. Its size does not depend on the buffer's. */
export interface ReplayView {
  shape: StoreShape;
  rows: LogView;
  priorities: LogView;
}

/** A job as it is stored: with a description of its replay buffer in place of the buffer. */
export interface PackedJob {
  job: Omit<ClusterJob, 'replay'> & { replay?: object };
  replay: ReplayView | undefined;
}

/** The data of a BullMQ job, which only refers to blobs. `setup` is the same for every job of a run. */
export const jobRefSchema = z.object({ runId: z.uuid(), job: whole, setup: blobRefSchema, content: blobRefSchema });
export type JobRef = z.output<typeof jobRefSchema>;

/**
 * A message from a worker to the coordinator about one job. `retry` says that the job's previous worker died, and
 * `lost` that Redis no longer has the job's data.
 */
export const workerMessageSchema = z.intersection(
  z.object({ job: whole, warnings: z.array(z.string()).default([]) }),
  z.discriminatedUnion('type', [
    z.object({ type: z.literal('progress'), steps: z.number() }),
    z.object({ type: z.literal('retry') }),
    z.object({ type: z.literal('done'), steps: z.number(), result: blobRefSchema }),
    z.object({ type: z.literal('failed'), reason: z.string() }),
    z.object({ type: z.literal('lost') }),
  ]),
);
export type WorkerMessage = z.input<typeof workerMessageSchema>;

/** Parses JSON from Redis. Returns undefined if it does not match `schema`. */
export function readJson<T>(schema: z.ZodType<T>, text: string): T | undefined {
  return schema.safeParse(parseJson(text)).data;
}
