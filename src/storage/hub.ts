// Requests to a Hugging Face hub, made by @huggingface/hub through a `fetch` that adds the token and a timeout.
import type { ListFileEntry, RepoId } from '@huggingface/hub';
import { messageOf } from '../core/text.js';
import { warnOnce } from '../core/warn.js';
import { hubEndpoint, hubToken } from './hub-settings.js';

/** A file in a repository on the hub. */
export type HubFile = ListFileEntry;

/** A repository at one branch, tag or commit. */
export interface HubRevision {
  repo: RepoId;
  revision: string;
}

export const COMMIT_HASH = /^[0-9a-f]{40}$/;
/** `setTimeout` fires at once if it is given a longer delay. */
const MAX_DELAY_MS = 2 ** 31 - 1;
const DEFAULT_TIMEOUT_SECONDS = 10;

/** The address of a repository's page, under which its files lie too. */
export function repoUrl({ type, name }: RepoId): string {
  return `${hubEndpoint()}/${type === 'dataset' ? 'datasets/' : ''}${name}`;
}

/** An error's message with its cause, since `fetch` itself says only "fetch failed" or "terminated". */
export function reasonOf(error: unknown): string {
  const cause = error instanceof TypeError && (error.cause as NodeJS.ErrnoException | undefined);
  return cause ? `${error.message}: ${cause.message || cause.code}` : messageOf(error);
}

/** The seconds that a response asks to wait: in `Retry-After`, or in the `RateLimit` of a quota that is used up. */
function waitSecondsOf(headers: Headers): number | undefined {
  const retryAfter = headers.get('retry-after') ?? '';
  const asked = [
    /^[\d.]+$/.test(retryAfter) ? Number(retryAfter) : (Date.parse(retryAfter) - Date.now()) / 1000,
    Number(/;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)/.exec(headers.get('ratelimit') ?? '')?.[1]),
  ].filter(Number.isFinite);
  return asked.length > 0 ? Math.ceil(Math.max(0, ...asked)) : undefined;
}

/** An HTTP error from the hub. The library's own error class drops the header that says what is wrong. */
export class HubError extends Error {
  readonly status: number;
  /** The hub's name for what is wrong, such as `GatedRepo`. */
  readonly code: string | null;
  /** Whether access was denied or nothing was found. The hub also answers 401 for a repository that does not exist. */
  readonly refused: boolean;
  /** Whether the same request may succeed later. */
  readonly busy: boolean;
  readonly waitSeconds: number | undefined;

  constructor(url: string, { status, headers }: Response) {
    const [refused, waitSeconds] = [[401, 403, 404].includes(status), waitSecondsOf(headers)];
    const wait = waitSeconds ? `, and asks to wait ${waitSeconds} s` : '';
    super(`${url} answered ${status}${refused ? '. Check the id, and set HF_TOKEN if it is private' : wait}`);
    [this.status, this.code, this.refused] = [status, headers.get('x-error-code'), refused];
    [this.busy, this.waitSeconds] = [[408, 429, 500, 502, 503, 504].includes(status), waitSeconds];
  }
}

/** Sends a request with the token. The hub refuses a stale token even for public files, so it then tries without. */
async function fetchWithToken(url: Parameters<typeof fetch>[0], init: RequestInit): Promise<Response> {
  const token = await hubToken();
  if (!token) return fetch(url, init);
  // The library would refuse a token that does not start with "hf_", as a mirror's may not.
  // `fetch` drops the header when a redirect leads to another origin, as those to the hub's file storage do.
  const headers = new Headers(init.headers);
  headers.set('authorization', `Bearer ${token}`);
  const response = await fetch(url, { ...init, headers });
  if (response.status !== 401) return response;
  await response.body?.cancel().catch(() => undefined);
  const anonymous = await fetch(url, init);
  if (anonymous.ok)
    warnOnce(
      'the hub refuses the token, so public files are fetched without it. Renew HF_TOKEN, or run `hf auth login`',
    );
  return anonymous;
}

/** A `fetch` that sends the token, and gives up once the server is silent for the seconds in `timeoutVariable`. */
export function hubFetch(
  timeoutVariable: 'HF_HUB_ETAG_TIMEOUT' | 'HF_HUB_DOWNLOAD_TIMEOUT',
  signal?: AbortSignal,
): typeof fetch {
  const given = Number(process.env[timeoutVariable]);
  const seconds = given > 0 ? given : DEFAULT_TIMEOUT_SECONDS;
  return async (url, init) => {
    const timeout = new AbortController();
    const expire = (): void => timeout.abort(new Error(`the server was silent for ${seconds} s (${timeoutVariable})`));
    const timer = setTimeout(expire, Math.min(1000 * seconds, MAX_DELAY_MS)).unref();
    const response = await fetchWithToken(url, {
      ...init,
      signal: AbortSignal.any([timeout.signal, signal ?? []].flat()),
    });
    if (!response.ok) {
      await response.body?.cancel().catch(() => undefined);
      throw new HubError(String(url), response);
    }
    const restartTimer = new TransformStream({
      transform(chunk, output) {
        timer.refresh();
        output.enqueue(chunk);
      },
      flush: () => clearTimeout(timer),
    });
    timer.refresh();
    return new Response(response.body?.pipeThrough(restartTimer), response);
  };
}

/** The commit that a repository's branch or tag points to. */
export async function resolveCommit({ repo, revision }: HubRevision, signal?: AbortSignal): Promise<string> {
  const { datasetInfo, modelInfo } = await import('@huggingface/hub');
  const [hubUrl, fetch] = [hubEndpoint(), hubFetch('HF_HUB_ETAG_TIMEOUT', signal)];
  const request = { name: repo.name, revision, additionalFields: ['sha' as const], hubUrl, fetch };
  const info = await (repo.type === 'dataset' ? datasetInfo(request) : modelInfo(request)).catch((error) => {
    if (!(error instanceof SyntaxError)) throw error;
  });
  // The commit becomes the name of a folder in the cache.
  if (info && COMMIT_HASH.test(info.sha)) return info.sha;
  throw new Error(`${hubUrl}/api/${repo.type}s/${repo.name}/revision/${revision} did not answer with a commit`);
}

/** Every file of a revision, or of the folder `path` in it. */
export async function listFiles(source: HubRevision & { path?: string }, signal?: AbortSignal): Promise<HubFile[]> {
  const hub = await import('@huggingface/hub');
  const request = hubFetch('HF_HUB_ETAG_TIMEOUT', signal);
  let address = '';
  // A mirror passes on the hub's own links to later pages, and the token must go to no other host.
  const fetchPage: typeof fetch = (url, init) => {
    address ||= String(url).split('?')[0];
    return request(address + new URL(String(url)).search, init);
  };
  const files = new Map<string, HubFile>();
  try {
    for await (const entry of hub.listFiles({ ...source, recursive: true, hubUrl: hubEndpoint(), fetch: fetchPage })) {
      // A mirror that ignores the page's cursor would send the first page for ever.
      if (files.has(entry.path)) break;
      files.set(entry.path, entry);
    }
  } catch (cause) {
    throw cause instanceof SyntaxError ? new Error(`${address} did not answer with a list of files`, { cause }) : cause;
  }
  return [...files.values()].filter(({ type }) => type === 'file');
}

/** Whether an untrusted relative path stays inside its folder, on any platform. */
export function staysInside(path: string): boolean {
  return path.split('/').every((part) => !/^[. ]*$|[\\:\0]/.test(part));
}
