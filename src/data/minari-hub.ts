import { createHash } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { mkdir, open } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { z } from '../core/options.js';
import { messageOf, show } from '../core/text.js';
import { dataFolderOf, METADATA_FILE } from './minari.js';
import { writeFolder } from './staging.js';

const PARALLEL_FILES = 4;

const listingSchema = z.array(
  z.object({
    type: z.string(),
    path: z.string(),
    size: z.number().optional(),
    lfs: z.object({ oid: z.string() }).nullish(),
  }),
);

type Entry = z.output<typeof listingSchema>[number];

/** Where a dataset lies on a Hugging Face hub: the id's first part names the repository, and the rest a folder in it. */
interface Place {
  endpoint: string;
  repository: string;
  folder: string;
}

function placeOf(id: string): Place {
  const remote = process.env.MINARI_REMOTE || 'hf://farama-minari';
  const owner = /^hf:\/\/(\w[\w.-]*)\/?$/.exec(remote)?.[1];
  if (!owner) throw new TypeError(`MINARI_REMOTE must have the form hf://ACCOUNT, got ${show(remote)}`);
  const endpoint = (process.env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  if (!/^https?:\/\//.test(endpoint)) throw new TypeError(`HF_ENDPOINT must be a web address, got ${show(endpoint)}`);
  const [name, ...folders] = id.split('/');
  return { endpoint, repository: `${owner}/${name}`, folder: folders.join('/') };
}

/** `fetch` says only "fetch failed" or "terminated", and keeps the reason in the cause. */
function reasonOf(error: unknown): string {
  return error instanceof Error && error.cause ? `${error.message}: ${messageOf(error.cause)}` : messageOf(error);
}

async function get(url: string, signal: AbortSignal): Promise<Response> {
  const token = process.env.HF_TOKEN?.trim();
  // An invalid header would be quoted in fetch's error.
  if (token && !/^[\x21-\x7e]+$/.test(token)) throw new TypeError('HF_TOKEN holds characters that no token has');
  // fetch drops the token when a redirect leads to another origin, as those to the hub's file storage do.
  const response = await fetch(url, { signal, headers: token ? { authorization: `Bearer ${token}` } : {} });
  if (response.ok) return response;
  await response.body?.cancel();
  // The hub answers 401 for a repository that does not exist, too.
  const advice = [401, 403, 404].includes(response.status) ? '. Check the id, and set HF_TOKEN if it is private' : '';
  throw new Error(`${url} answered ${response.status}${advice}`);
}

async function listFiles({ endpoint, repository, folder }: Place, signal: AbortSignal): Promise<Entry[]> {
  const files: Entry[] = [];
  const seen = new Set<string>();
  let url: string | undefined =
    `${endpoint}/api/datasets/${repository}/tree/main${folder && `/${folder}`}?recursive=true`;
  while (url && !seen.has(url)) {
    seen.add(url);
    const response: Response = await get(url, signal);
    const page = listingSchema.safeParse(await response.json().catch(() => undefined));
    if (!page.success) throw new Error(`${url} did not answer with a list of files`);
    files.push(...page.data.filter(({ type }) => type === 'file'));
    const next = /<([^>]+)>\s*;\s*rel="next"/.exec(response.headers.get('link') ?? '')?.[1];
    // Only the query is taken: a mirror passes on links to the hub itself, and the token must go to no other host.
    url = next && `${url.split('?')[0]}${new URL(next, url).search}`;
  }
  return files;
}

/** A listed file's path inside the dataset's folder. Throws if it would lie outside. */
function localName({ path }: Entry, { folder }: Place): string {
  const prefix = folder && `${folder}/`;
  const name = path.slice(prefix.length);
  if (path.startsWith(prefix) && name.split('/').every((part) => !/^[. ]*$|[\\:\0]/.test(part))) return name;
  throw new Error(`the server listed a file outside the dataset's folder: ${show(path)}`);
}

async function downloadFile(entry: Entry, place: Place, target: string, signal: AbortSignal): Promise<void> {
  const path = entry.path.split('/').map(encodeURIComponent).join('/');
  const { body } = await get(`${place.endpoint}/datasets/${place.repository}/resolve/main/${path}`, signal);
  await mkdir(dirname(target), { recursive: true });
  const file = await open(target, 'wx');
  const hash = createHash('sha256');
  let size = 0;
  try {
    for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
      size += chunk.length;
      if (size > (entry.size ?? Infinity)) break;
      hash.update(chunk);
      await file.writeFile(chunk);
    }
    await file.sync();
  } finally {
    await file.close();
  }
  if (size !== (entry.size ?? size)) throw new Error(`${entry.path} came with ${size} bytes, not ${entry.size}`);
  if (entry.lfs && hash.digest('hex') !== entry.lfs.oid) throw new Error(`${entry.path} does not match its checksum`);
}

/** Downloads a dataset from Minari's hub into the folder `target`, which is then whole or absent. */
export async function downloadDataset(id: string, target: string, signal?: AbortSignal): Promise<void> {
  if (/^(1|on|yes|true)$/i.test(process.env.HF_HUB_OFFLINE ?? '')) {
    throw new Error('it is not in the local store, and HF_HUB_OFFLINE forbids a download');
  }
  if (existsSync(target) && readdirSync(target).length > 0) {
    throw new Error(`${target} holds no whole dataset. Remove it to download afresh`);
  }
  const place = placeOf(id);
  const failed = new AbortController();
  const stop = signal ? AbortSignal.any([signal, failed.signal]) : failed.signal;
  try {
    const files = await listFiles(place, stop);
    const names = files.map((file) => localName(file, place));
    if (!names.includes(`data/${METADATA_FILE}`)) throw new Error('there is no Minari dataset with this id');
    await writeFolder(target, false, async (folder) => {
      const queue = files.entries();
      const work = async (): Promise<void> => {
        for (const [i, file] of queue) await downloadFile(file, place, join(folder, names[i]), stop);
      };
      // All must have stopped writing before the folder is removed.
      await Promise.all(Array.from({ length: PARALLEL_FILES }, () => work().catch((error) => failed.abort(error))));
      stop.throwIfAborted();
    });
  } catch (cause) {
    // Another process may have finished the same download first.
    if (dataFolderOf(target)) return;
    throw new Error(`the download from ${place.endpoint} failed: ${reasonOf(cause)}`, { cause });
  }
}
