import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import type { ChainableCommander, Redis } from 'ioredis';
import { messageOf } from '../core/text.js';
import type { Address } from './address.js';

const CONNECT_TIMEOUT_MS = 5000;
/**
 * A connection that leaves a command unanswered for this long counts as dead, as when the server's machine is switched
 * off.
 */
const SOCKET_TIMEOUT_MS = 30_000;

/** Imports BullMQ and ioredis. They are optional peer dependencies, so they are loaded only when a cluster is used. */
export async function loadLibraries(): Promise<typeof import('bullmq') & { Redis: typeof Redis }> {
  try {
    const [bullmq, { Redis }] = await Promise.all([import('bullmq'), import('ioredis')]);
    return { ...bullmq, Redis };
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'ERR_MODULE_NOT_FOUND') throw cause;
    throw new Error('A cluster needs two more packages. Install them with: npm install bullmq@6 ioredis@6', { cause });
  }
}

function tlsOf({ tls, host }: Address): ConnectionOptions | undefined {
  const read = (name: 'ca' | 'cert' | 'key'): Buffer | undefined => {
    try {
      return tls?.[name] === undefined ? undefined : readFileSync(tls[name]);
    } catch (cause) {
      throw new Error(`Cannot read the ${name} file of the Redis URL: ${messageOf(cause)}`, { cause });
    }
  };
  const servername = tls?.servername ?? (isIP(host) ? undefined : host);
  return tls && { ca: read('ca'), cert: read('cert'), key: read('key'), servername };
}

function adviceOn(problem: string, { tls }: Address): string {
  if (/NOAUTH|WRONGPASS/.test(problem)) return 'Check the password, which goes in the URL: redis://:password@host';
  if (/certificate/i.test(problem)) return 'Name the authority that signed it in the URL: rediss://host?ca=ca.pem';
  if (/ECONNREFUSED|ENOTFOUND|EAI_AGAIN/.test(problem)) return 'Check the address, and that redis-server is running';
  return `Check the address, and whether the server ${tls ? 'speaks' : 'needs'} TLS`;
}

/**
 * Whether an error comes from a failover: the server has become a replica or is loading its data, or the reconnection
 * that follows has cut a transaction short.
 */
export function isFailover(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  if (error.name === 'AbortError') return error.message.includes('connection close');
  return error.name === 'ReplyError' && /\b(READONLY|UNBLOCKED|MASTERDOWN|LOADING|NOREPLICAS)\b/.test(error.message);
}

/**
 * Connects to Redis, and fails within seconds if the server does not answer. Once connected, the client reconnects
 * without limit, and commands wait until it has.
 */
export async function connect(address: Address): Promise<Redis> {
  const { Redis } = await loadLibraries();
  const { host, port, username, password, database } = address;
  const redis = new Redis({
    ...{ host, port, username, password, db: database, tls: tlsOf(address) },
    protocol: 2,
    connectTimeout: CONNECT_TIMEOUT_MS,
    socketTimeout: SOCKET_TIMEOUT_MS,
    maxRetriesPerRequest: null,
    // After a failover, the same address may lead to the new primary.
    reconnectOnError: isFailover,
    retryStrategy: (attempts) => Math.min(100 * attempts, 1000),
  });
  const problem = await new Promise<string | undefined>((resolve) => {
    setTimeout(resolve, CONNECT_TIMEOUT_MS, `it gave no answer within ${CONNECT_TIMEOUT_MS / 1000} s`).unref();
    redis.once('ready', () => resolve(undefined));
    // The listener is never removed, because the client prints errors that have no listener.
    redis.on('error', (error) => resolve(address.explain(error)));
  });
  if (problem === undefined) return redis;
  redis.disconnect();
  throw new Error(`Cannot use Redis at ${address}: ${problem.replace(/[.\s]+$/, '')}. ${adviceOn(problem, address)}`);
}

/** Runs a pipeline or a transaction and returns its replies. Unlike `exec`, it throws if any command failed. */
export async function execOrThrow(commands: ChainableCommander): Promise<unknown[]> {
  const replies = await commands.exec().catch((error: Error & { previousErrors?: Error[] }) => {
    throw error.previousErrors?.[0] ?? error;
  });
  return (replies ?? []).map(([error, reply]) => {
    if (error) throw error;
    return reply;
  });
}
