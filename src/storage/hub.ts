import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { z } from '../core/options.js';
import { messageOf, parseJson, show } from '../core/text.js';

const listingSchema = z.array(
  z.object({
    type: z.string(),
    path: z.string(),
    size: z.number().optional(),
    oid: z.string().optional(),
    lfs: z.object({ oid: z.string() }).nullish(),
  }),
);

/** A file in a repository on a Hugging Face hub. */
export type HubFile = z.output<typeof listingSchema>[number];

/** A longer timer would fire at once. */
const MAX_DELAY = 2 ** 31 - 1;
const DEFAULT_SECONDS = 10;

export function isSet(variable: string): boolean {
  return /^(1|on|yes|true)$/i.test(process.env[variable] ?? '');
}

export function pathIn(variable: string): string | undefined {
  const path = process.env[variable];
  return path ? resolve(path.replace(/^~(?=$|[/\\])/, homedir)) : undefined;
}

export function hubHome(): string {
  return pathIn('HF_HOME') ?? join(pathIn('XDG_CACHE_HOME') ?? join(homedir(), '.cache'), 'huggingface');
}

export function hubEndpoint(): string {
  const endpoint = (process.env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  // Messages quote the address.
  if (/^[^/]*(\/\/)?[^/]*@/.test(endpoint)) throw new TypeError('HF_ENDPOINT must hold no password. Set HF_TOKEN');
  if (!/^https?:\/\//.test(endpoint)) throw new TypeError(`HF_ENDPOINT must be a web address, got ${show(endpoint)}`);
  return endpoint;
}

async function authorization(): Promise<Record<string, string>> {
  if (isSet('HF_HUB_DISABLE_IMPLICIT_TOKEN')) return {};
  const path = pathIn('HF_TOKEN_PATH') ?? join(hubHome(), 'token');
  const given = process.env.HF_TOKEN?.trim();
  const token = given || (await readFile(path, 'utf8').catch(() => '')).trim();
  // An invalid header would be quoted in fetch's error.
  if (/[^\x21-\x7e]/.test(token))
    throw new TypeError(`${given ? 'HF_TOKEN' : path} holds characters that no token has`);
  return token ? { authorization: `Bearer ${token}` } : {};
}

/** `fetch` says only "fetch failed" or "terminated", and keeps the reason in the cause. */
export function reasonOf(error: unknown): string {
  const cause = error instanceof TypeError && (error.cause as NodeJS.ErrnoException | undefined);
  return cause ? `${error.message}: ${cause.message || cause.code}` : messageOf(error);
}

/** An answer that is no success. */
export class HubError extends Error {
  readonly status: number;
  /** The hub's name for what is wrong, such as `GatedRepo`. */
  readonly code: string | null;
  /** The hub answers 401 for a repository that does not exist, too. */
  readonly refused: boolean;

  constructor(url: string, { status, headers }: Response) {
    const refused = [401, 403, 404].includes(status);
    super(`${url} answered ${status}${refused ? '. Check the id, and set HF_TOKEN if it is private' : ''}`);
    [this.status, this.code, this.refused] = [status, headers.get('x-error-code'), refused];
  }
}

interface Answer {
  status: number;
  headers: Headers;
  /** Must be read, to its end or to a `break`. */
  body: AsyncIterable<Uint8Array>;
}

/** Gives up when the server has been silent for as many seconds as the variable `timeout` says. */
export async function request(
  url: string,
  timeout: 'HF_HUB_ETAG_TIMEOUT' | 'HF_HUB_DOWNLOAD_TIMEOUT',
  signal?: AbortSignal,
  extraHeaders?: Record<string, string>,
): Promise<Answer> {
  const seconds = Number(process.env[timeout]) > 0 ? Number(process.env[timeout]) : DEFAULT_SECONDS;
  const stop = new AbortController();
  const patiently = async <T>(step: () => Promise<T>): Promise<T> => {
    signal?.throwIfAborted();
    const expire = (): void => stop.abort(new Error(`the server was silent for ${seconds} s (${timeout})`));
    const forward = (): void => stop.abort(signal?.reason);
    const timer = setTimeout(expire, Math.min(1000 * seconds, MAX_DELAY));
    signal?.addEventListener('abort', forward);
    try {
      return await step();
    } catch (error) {
      throw stop.signal.aborted ? stop.signal.reason : error;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', forward);
    }
  };
  const headers = { ...extraHeaders, ...(await authorization()) };
  // fetch drops the token when a redirect leads to another origin, as those to the hub's file storage do.
  const response = await patiently(() => fetch(url, { signal: stop.signal, headers }));
  if (!response.ok) {
    await response.body?.cancel().catch(() => undefined);
    throw new HubError(url, response);
  }
  async function* body(): AsyncIterable<Uint8Array> {
    const reader = response.body?.getReader();
    try {
      while (reader) {
        const { done, value } = await patiently(() => reader.read());
        if (done) return;
        yield value;
      }
    } finally {
      await reader?.cancel().catch(() => undefined);
    }
  }
  return { status: response.status, headers: response.headers, body: body() };
}

/** `value` is undefined if the answer is not JSON. */
export async function requestJson(url: string, signal?: AbortSignal): Promise<{ value: unknown; headers: Headers }> {
  const { headers, body } = await request(url, 'HF_HUB_ETAG_TIMEOUT', signal);
  const chunks: Uint8Array[] = [];
  for await (const chunk of body) chunks.push(chunk);
  return { value: parseJson(Buffer.concat(chunks).toString()), headers };
}

/** Every file under the address of a tree in the hub's API. */
export async function listFiles(tree: string, signal?: AbortSignal): Promise<HubFile[]> {
  const files: HubFile[] = [];
  const seen = new Set<string>();
  let url: string | undefined = `${tree}?recursive=true`;
  while (url && !seen.has(url)) {
    seen.add(url);
    const { value, headers } = await requestJson(url, signal);
    const page = listingSchema.safeParse(value);
    if (!page.success) throw new Error(`${url} did not answer with a list of files`);
    files.push(...page.data.filter(({ type }) => type === 'file'));
    const next = /<([^>]+)>\s*;\s*rel="next"/.exec(headers.get('link') ?? '')?.[1];
    // Only the query is taken: a mirror passes on links to the hub itself, and the token must go to no other host.
    url = next && `${tree}${new URL(next, tree).search}`;
  }
  return files;
}

/** Whether a relative path that someone else chose stays inside its folder, on any platform. */
export function staysInside(path: string): boolean {
  return path.split('/').every((part) => !/^[. ]*$|[\\:\0]/.test(part));
}
