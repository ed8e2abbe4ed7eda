import { existsSync } from 'node:fs';
import { copyFile, link, mkdir, readdir, readFile, rm, statfs, symlink } from 'node:fs/promises';
import { dirname, join, relative, sep } from 'node:path';
import { showBytes } from '../core/text.js';
import { warn } from '../core/warn.js';
import { renamePatiently, temporaryName, writeAtomically } from './files.js';
import { COMMIT_HASH, HubError, type HubFile, listFiles, reasonOf, repoUrl, resolveCommit } from './hub.js';
import { fetchBlob, sizeOf } from './hub-blob.js';
import { retryWhileBusy } from './hub-retry.js';
import { hubCache, hubEndpoint, isEnabled } from './hub-settings.js';
import { Progress } from './progress.js';

/** A model's or a dataset's files, in a folder or still on the hub. */
export interface Repository {
  /** Where the files are, once fetched. */
  folder: string;
  /** The size of each file, by its path with forward slashes. */
  files: ReadonlyMap<string, number>;
  /** Set when only the cache was read, so that `files` may be incomplete: why the hub was not used. */
  partial?: string;
  /** Downloads those of these files that are not in `folder` yet. */
  fetch(names: readonly string[]): Promise<void>;
  /** Records in the cache that this revision can load offline. Call it once every needed file is fetched. */
  finish(): Promise<void>;
}

interface HubOptions {
  /** Default `'model'`. */
  type?: 'model' | 'dataset';
  revision?: string;
  verbose?: boolean;
  signal?: AbortSignal;
}

/** A smaller download is too quick to be worth a progress line. */
const MIN_PROGRESS_BYTES = 100_000;

/** The files in a folder and in the folders directly inside it. */
export async function openFolder(folder: string): Promise<Repository> {
  const files = new Map<string, number>();
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const inner = entry.isDirectory() ? await readdir(join(folder, entry.name)).catch(() => []) : undefined;
    for (const name of inner?.slice(0, 1000).map((name) => `${entry.name}/${name}`) ?? [entry.name]) {
      const size = await sizeOf(join(folder, name));
      if (size !== undefined) files.set(name, size);
    }
  }
  return { folder, files, fetch: async () => {}, finish: async () => {} };
}

/** Replaces the hub's refusal with an error that says what to do. Any other error is returned as it is. */
function explainRefusal(error: unknown, id: string, { type = 'model', revision = 'main' }: HubOptions): unknown {
  if (!(error instanceof HubError && error.refused)) return error;
  const page = repoUrl({ type, name: id });
  const reasons: Record<string, string> = {
    GatedRepo: `it is gated. Ask for access at ${page}, and set HF_TOKEN to a token of that account`,
    RevisionNotFound: `${page} has no revision "${revision}"`,
  };
  const unknown = `${hubEndpoint()} has no such ${type}, or refuses it (${error.status}). If it is private or gated, set HF_TOKEN to a token with access`;
  return new Error(reasons[error.code ?? ''] ?? unknown, { cause: error });
}

/**
 * Points a snapshot's file at its blob: by a relative symlink as huggingface_hub does, or else a hard link or a copy.
 */
async function linkBlob(blob: string, path: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const temporary = temporaryName(dirname(path), 'link');
  await symlink(relative(dirname(path), blob), temporary)
    .catch(() => link(blob, temporary))
    .catch(() => copyFile(blob, temporary));
  await renamePatiently(temporary, path).finally(() => rm(temporary, { force: true }));
}

async function assertDiskSpace(folder: string, bytes: number): Promise<void> {
  const disk = await statfs(folder).catch(() => undefined);
  const free = disk?.blocks ? disk.bavail * disk.bsize : Infinity;
  if (bytes > free)
    throw new Error(`its files need ${showBytes(bytes)}, and ${folder} has ${showBytes(free)} free. Set HF_HUB_CACHE`);
}

/** Where a dataset's list of files is kept. Without it, some cached shards of a split could pass for all of them. */
const listingPath = (root: string, commit: string): string => join(root, 'finch', `${commit}.json`);

/** A cached dataset. It lists every file that the hub had, and refuses to fetch those that are missing. */
async function openCachedDataset(root: string, commit: string, reason: string): Promise<Repository> {
  const folder = join(root, 'snapshots', commit);
  const files = new Map<string, number>(JSON.parse(await readFile(listingPath(root, commit), 'utf8')));
  const fetch = async (names: readonly string[]): Promise<void> => {
    for (const name of names)
      if ((await sizeOf(join(folder, name))) !== files.get(name))
        throw new Error(`the cached copy lacks ${name}, and ${reason}`);
  };
  return { folder, files, fetch, finish: async () => {} };
}

/** `root` is the repository's folder in the cache. */
async function openRemote(id: string, root: string, options: HubOptions): Promise<Repository> {
  const { type = 'model', revision = 'main', verbose = true, signal } = options;
  const repo = { type, name: id };
  // A revision with a ref in the cache loads from there, which is better than waiting for a busy hub.
  const isCached = existsSync(join(root, 'refs', revision));
  const ask = <T>(request: () => Promise<T>): Promise<T> => (isCached ? request() : retryWhileBusy(request, signal));
  const commit = await ask(() => resolveCommit({ repo, revision }, signal));
  const source = { repo, revision: commit };
  const entries = new Map((await ask(() => listFiles(source, signal))).map((entry) => [entry.path, entry]));
  const folder = join(root, 'snapshots', commit);

  const fetch = async (names: readonly string[]): Promise<void> => {
    const missing: { entry: HubFile; blob: string }[] = [];
    for (const name of names) {
      const entry = entries.get(name);
      const hash = entry?.lfs?.oid ?? entry?.oid ?? '';
      if (entry?.size === undefined || !/^[0-9a-f]{40,64}$/.test(hash))
        throw new Error(`the hub gives no size and checksum for ${name}. If the ${type} is gated, set HF_TOKEN`);
      if ((await sizeOf(join(folder, name))) === entry.size) continue;
      const blob = join(root, 'blobs', hash);
      if ((await sizeOf(blob)) === entry.size) await linkBlob(blob, join(folder, name));
      else missing.push({ entry, blob });
    }
    if (missing.length === 0) return;
    const total = missing.reduce((sum, { entry }) => sum + entry.size, 0);
    const blobs = join(root, 'blobs');
    await mkdir(blobs, { recursive: true });
    let partialBytes = 0;
    for (const name of await readdir(blobs))
      if (name.includes('.finch.')) partialBytes += (await sizeOf(join(blobs, name))) ?? 0;
    await assertDiskSpace(root, total - partialBytes);
    const shown = verbose && total >= MIN_PROGRESS_BYTES && !isEnabled('HF_HUB_DISABLE_PROGRESS_BARS');
    const progress = shown ? new Progress(`Downloading ${id}`, total) : undefined;
    let done = 0;
    try {
      for (const { entry, blob } of missing) {
        await fetchBlob(source, entry, blob, signal, (bytes) => progress?.update(done + bytes));
        await linkBlob(blob, join(folder, entry.path));
        done += entry.size;
      }
      progress?.update(total);
    } catch (error) {
      throw explainRefusal(error, id, options);
    } finally {
      progress?.close();
    }
  };
  const files = new Map([...entries].map(([name, { size = 0 }]) => [name, size]));
  // The ref is written last, so that after an interrupted download it still names a commit that loads offline.
  const finish = async (): Promise<void> => {
    if (type === 'dataset' && !existsSync(listingPath(root, commit)))
      await writeAtomically(listingPath(root, commit), [JSON.stringify([...files])]).catch(() => undefined);
    if (revision === commit || (await cachedCommit(root, revision)) === commit) return;
    // The cache may be read-only, and the model loads all the same.
    await writeAtomically(join(root, 'refs', revision), [commit]).catch(() => undefined);
  };
  return { folder, files, fetch, finish };
}

async function cachedCommit(root: string, revision: string): Promise<string | undefined> {
  const commit = (await readFile(join(root, 'refs', revision), 'utf8').catch(() => revision)).trim();
  return COMMIT_HASH.test(commit) ? commit : undefined;
}

/** Opens a hub repository, through the cache that huggingface_hub uses. Without the hub, it opens what is cached. */
export async function openHub(id: string, options: HubOptions): Promise<Repository> {
  const { type = 'model', revision = 'main', signal } = options;
  const cache = hubCache();
  const root = `${cache}${sep}${type}s--${id.replace('/', '--')}`;
  const offline = ['HF_HUB_OFFLINE', type === 'model' ? 'TRANSFORMERS_OFFLINE' : 'HF_DATASETS_OFFLINE'].find(isEnabled);
  let reason = `${offline} forbids a download`;
  let cause: unknown;
  if (!offline) {
    const endpoint = hubEndpoint();
    try {
      return await openRemote(id, root, options);
    } catch (error) {
      signal?.throwIfAborted();
      cause = explainRefusal(error, id, options);
      reason = cause === error ? `asking ${endpoint} failed: ${reasonOf(error)}` : reasonOf(cause);
    }
  }
  const commit = await cachedCommit(root, revision);
  const openCached = (commit: string): Promise<Repository> =>
    type === 'dataset' ? openCachedDataset(root, commit, reason) : openFolder(join(root, 'snapshots', commit));
  const cached = commit && (await openCached(commit).catch(() => undefined));
  if (!cached) {
    const refused = cause instanceof Error && cause.cause instanceof HubError;
    throw new Error(refused ? reason : `it is not in the cache ${cache}, and ${reason}`, { cause });
  }
  if (!offline) warn(`using the cached copy of ${id}, as ${reason}`);
  return { ...cached, partial: reason };
}
