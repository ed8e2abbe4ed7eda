import { isRecord, pathSchema, z } from '../core/options.js';
import { messageOf } from '../core/text.js';

/** Sends a run's jobs to `finch worker` processes through Redis, in place of threads on this machine. */
export interface ClusterOptions {
  /** `redis://[[user]:password@]host[:port][/database]`, or `rediss://` for TLS. */
  url: string;
  /** The folder that the workers' `--root` is a copy of. Default: the working directory. */
  root?: string | URL;
  /** Seconds to wait for the first worker. Default 5. */
  wait?: number;
  /** Seconds that a started run waits for Redis, or for any worker, to come back before it fails. Default 300. */
  patience?: number;
}

const URL_FORM = 'redis://[[user]:password@]host[:port][/database], or rediss:// for TLS';
const ESCAPE_ADVICE = 'In a password, write / ? # and % as %2F %3F %23 and %25';
const TLS_KEYS = ['ca', 'cert', 'key', 'servername'] as const;

/** A parsed Redis URL. Its password appears in no error message and no printed field. */
export class Address {
  readonly host: string;
  readonly port: number;
  readonly database: number;
  readonly username: string | undefined;
  /** The paths of PEM files, and the name to expect in the server's certificate. Undefined without TLS. */
  readonly tls: Partial<Record<(typeof TLS_KEYS)[number], string>> | undefined;
  readonly #password: string;
  readonly #url: URL;

  /**
   * Throws a message that completes a sentence whose subject is the URL. The message quotes no part of the URL, since a
   * mistyped password may be in any of them.
   */
  constructor(text: string) {
    let url: URL;
    try {
      url = new URL(text);
      this.username = decodeURIComponent(url.username) || undefined;
      this.#password = decodeURIComponent(url.password);
    } catch {
      throw new TypeError(`must have the form ${URL_FORM}. ${ESCAPE_ADVICE}`);
    }
    if (!/^rediss?:$/.test(url.protocol) || !url.hostname || url.hash || !/^\/?\d{0,5}$/.test(url.pathname))
      throw new TypeError(`must have the form ${URL_FORM}. ${ESCAPE_ADVICE}`);
    if (url.username && !url.password)
      throw new TypeError('has a user and no password. A password alone comes after a colon: redis://:password@host');
    const secure = url.protocol === 'rediss:';
    if ([...url.searchParams.keys()].some((key) => !secure || !TLS_KEYS.some((known) => known === key)))
      throw new TypeError(
        `has an unknown parameter. Only rediss:// takes any: ${TLS_KEYS.join(', ')}. ${ESCAPE_ADVICE}`,
      );
    this.#url = url;
    this.host = url.hostname.replace(/^\[|\]$/g, '');
    this.port = Number(url.port || 6379);
    this.database = Number(url.pathname.slice(1));
    this.tls = secure ? Object.fromEntries(url.searchParams) : undefined;
  }

  get password(): string | undefined {
    return this.#password || undefined;
  }

  /** The URL without its user, password and parameters. */
  toString(): string {
    return `${this.#url.protocol}//${this.#url.host}${this.#url.pathname}`;
  }

  /**
   * The message of a Redis client's error, with the password masked. Never pass on the error itself, which may hold the
   * login command.
   */
  explain(error: unknown): string {
    // When all addresses of a host name fail, Node throws an AggregateError that has no message of its own.
    const message = messageOf(error instanceof AggregateError ? error.errors[0] : error);
    const secrets = this.#password ? [this.#password, this.#url.password] : [];
    return secrets.reduce((text, secret) => text.replaceAll(secret, '***'), message);
  }
}

/** Why `url` is not a valid Redis URL, or undefined if it is valid. */
export function redisUrlProblem(url: unknown): string | undefined {
  try {
    new Address(typeof url === 'string' ? url : '');
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

const seconds = z.custom<number>((value) => typeof value === 'number' && value >= 0, 'must be 0 or more seconds');

/** @internal */
export const clusterSchema = z.strictObject(
  {
    url: z.string({ error: `must be a string of the form ${URL_FORM}` }).superRefine((url, context) => {
      const message = redisUrlProblem(url);
      if (message) context.addIssue({ code: 'custom', message });
    }),
    root: pathSchema.optional(),
    wait: seconds.default(5),
    patience: seconds.default(300),
  },
  { error: ({ input }) => (isRecord(input) && !Array.isArray(input) ? undefined : 'must be an object: { url }') },
);

/** `ClusterOptions` after validation, with the defaults filled in. */
export interface ClusterSettings {
  url: string;
  root?: string;
  wait: number;
  patience: number;
}

/** Throws if a run is given both `workers` and `cluster`. */
export function assertWorkersOrCluster(
  owner: string,
  { workers, cluster }: { workers?: number; cluster?: unknown },
): void {
  if (cluster && workers !== undefined)
    throw new TypeError(`${owner}: workers does not apply with cluster. Give each machine's as finch worker --workers`);
}
