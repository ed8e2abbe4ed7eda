import { isRecord, pathSchema, z } from '../core/options.js';
import { messageOf } from '../core/text.js';

/** Where a run's jobs go, in place of threads on this machine. */
export interface ClusterOptions {
  /** `redis://[[user]:password@]host[:port][/database]`, or `rediss://` for TLS. */
  url: string;
  /** The folder that the workers' `--root` is a copy of. Default: the working directory. */
  root?: string | URL;
  /** Seconds to wait for the first worker. Default 5. */
  wait?: number;
  /** Seconds for which a run that has started goes on waiting without Redis, or without any worker. Default 300. */
  patience?: number;
}

const FORM = 'redis://[[user]:password@]host[:port][/database], or rediss:// for TLS';
const ESCAPES = 'In a password, write / ? # and % as %2F %3F %23 and %25';
const TLS_KEYS = ['ca', 'cert', 'key', 'servername'] as const;

/** A Redis server's URL, taken apart. No message and no printed field holds its password. */
export class Address {
  readonly host: string;
  readonly port: number;
  readonly database: number;
  readonly username: string | undefined;
  /** The paths of PEM files, and the name to expect in the server's certificate. Undefined without TLS. */
  readonly tls: Partial<Record<(typeof TLS_KEYS)[number], string>> | undefined;
  readonly #password: string;
  readonly #url: URL;

  /** An error completes a sentence about the URL. It quotes none of it, as a mistyped password may be in any part. */
  constructor(text: string) {
    let url: URL;
    try {
      url = new URL(text);
      this.username = decodeURIComponent(url.username) || undefined;
      this.#password = decodeURIComponent(url.password);
    } catch {
      throw new TypeError(`must have the form ${FORM}. ${ESCAPES}`);
    }
    if (!/^rediss?:$/.test(url.protocol) || !url.hostname || url.hash || !/^\/?\d{0,5}$/.test(url.pathname))
      throw new TypeError(`must have the form ${FORM}. ${ESCAPES}`);
    if (url.username && !url.password)
      throw new TypeError('has a user and no password. A password alone comes after a colon: redis://:password@host');
    const secure = url.protocol === 'rediss:';
    if ([...url.searchParams.keys()].some((key) => !secure || !TLS_KEYS.some((known) => known === key)))
      throw new TypeError(`has an unknown parameter. Only rediss:// takes any: ${TLS_KEYS.join(', ')}. ${ESCAPES}`);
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

  /** The message of an error of the client. Never pass on the error itself, which may hold the command that logged in. */
  explain(error: unknown): string {
    // Node gives a failure to connect to each of a name's addresses no message of its own.
    const message = messageOf(error instanceof AggregateError ? error.errors[0] : error);
    const secrets = this.#password ? [this.#password, this.#url.password] : [];
    return secrets.reduce((text, secret) => text.replaceAll(secret, '***'), message);
  }
}

/** What is wrong with a URL, if anything. */
export function problemOf(url: unknown): string | undefined {
  try {
    new Address(typeof url === 'string' ? url : '');
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

const seconds = z.custom<number>((value) => typeof value === 'number' && value >= 0, 'must be 0 or more seconds');

export const clusterSchema = z.strictObject(
  {
    url: z.string({ error: `must be a string of the form ${FORM}` }).superRefine((url, context) => {
      const message = problemOf(url);
      if (message) context.addIssue({ code: 'custom', message });
    }),
    root: pathSchema.optional(),
    wait: seconds.default(5),
    patience: seconds.default(300),
  },
  { error: ({ input }) => (isRecord(input) && !Array.isArray(input) ? undefined : 'must be an object: { url }') },
);

export type ClusterSettings = z.output<typeof clusterSchema>;

export function assertOnePlace(owner: string, { workers, cluster }: { workers?: number; cluster?: unknown }): void {
  if (cluster && workers !== undefined)
    throw new TypeError(`${owner}: workers does not apply with cluster. Give each machine's as finch worker --workers`);
}
