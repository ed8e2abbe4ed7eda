import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { loadTransitions } from '#src/data/load.js';
import { captureWarnings, scratch } from '../support/helpers.js';
import { MINARI_DATA, plain, writeMinari } from './support.js';

afterEach(() => vi.unstubAllEnvs());

const SOURCE = { minariDatasetId: 'toys/line/short-v0', remote: true };

async function serve(handler) {
  const server = createServer(handler);
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A hub that lists one file a page, and redirects to a second server for the large file, as the real one does. */
async function startHub({ owner = 'farama-minari', send = (response, bytes) => response.end(bytes), extra = [] } = {}) {
  const folder = await writeMinari(scratch());
  const [metadata, main] = ['metadata.json', 'main_data.hdf5'].map((name) => readFileSync(join(folder, 'data', name)));
  const oid = createHash('sha256').update(main).digest('hex');
  const entries = [
    { type: 'directory', path: 'line/short-v0/data', size: 0 },
    { type: 'file', path: 'line/short-v0/data/metadata.json', size: metadata.length },
    { type: 'file', path: 'line/short-v0/data/main_data.hdf5', size: main.length, lfs: { oid } },
    ...extra,
  ];
  const tokens = { hub: [], storage: [] };
  const storage = await serve((request, response) => {
    tokens.storage.push(request.headers.authorization);
    send(response, main, request.headers.range);
  });
  const endpoint = await serve((request, response) => {
    tokens.hub.push(request.headers.authorization);
    const { pathname, searchParams } = new URL(request.url, endpoint);
    const files = `/datasets/${owner}/toys/resolve/main/line/short-v0/data`;
    if (pathname === `/api/datasets/${owner}/toys/tree/main/line/short-v0` && searchParams.has('recursive')) {
      const page = Number(searchParams.get('cursor'));
      const next = `<${storage}${pathname}?recursive=true&cursor=${page + 1}>; rel="next"`;
      response.writeHead(200, page + 1 < entries.length ? { link: next } : {}).end(JSON.stringify([entries[page]]));
    } else if (pathname === `${files}/metadata.json`) response.end(metadata);
    else if (pathname === `${files}/main_data.hdf5`) response.writeHead(302, { location: storage }).end();
    else response.writeHead(404).end();
  });
  const root = scratch();
  const settings = { HF_ENDPOINT: `${endpoint}/`, HF_HOME: root, MINARI_DATASETS_PATH: join(root, 'store') };
  for (const name of ['HF_TOKEN', 'HF_HUB_OFFLINE', 'MINARI_REMOTE']) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(settings)) vi.stubEnv(name, value);
  return { tokens, written: () => readdirSync(root, { recursive: true }).sort() };
}

it('downloads into the store once', async () => {
  const { tokens, written } = await startHub();
  expect(plain(await loadTransitions(SOURCE))).toEqual(MINARI_DATA);
  expect(written().slice(4)).toEqual(
    ['', 'main_data.hdf5', 'metadata.json'].map((name) => join('store/toys/line/short-v0/data', name)),
  );
  const requests = tokens.hub.length;
  expect(plain(await loadTransitions(SOURCE))).toEqual(MINARI_DATA);
  expect(tokens.hub).toEqual(new Array(requests).fill(undefined));
});

it('lets two downloads of one dataset race', async () => {
  const { written } = await startHub();
  const both = await Promise.all([loadTransitions(SOURCE), loadTransitions(SOURCE)]);
  expect(both.map(plain)).toEqual([MINARI_DATA, MINARI_DATA]);
  expect(written()).toHaveLength(7);
});

it('honours MINARI_REMOTE, and shows HF_TOKEN to the hub alone', async () => {
  const { tokens } = await startHub({ owner: 'me' });
  vi.stubEnv('MINARI_REMOTE', 'hf://me');
  vi.stubEnv('HF_TOKEN', 'made-up');
  await loadTransitions(SOURCE);
  expect(new Set(tokens.hub)).toEqual(new Set(['Bearer made-up']));
  expect(tokens.storage).toEqual([undefined]);
});

it.each([
  [{ remote: false }, {}, 'Set remote: true'],
  [{}, { HF_HUB_OFFLINE: '1' }, 'HF_HUB_OFFLINE forbids'],
  [{}, { MINARI_REMOTE: 'gcp://bucket' }, 'MINARI_REMOTE must have the form hf://ACCOUNT'],
])('asks nothing of the hub with %o and %o', async (changes, variables, message) => {
  const { tokens } = await startHub();
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  await expect(loadTransitions({ ...SOURCE, ...changes })).rejects.toThrow(message);
  expect(tokens.hub).toEqual([]);
});

const DATASET = join('store/toys/line/short-v0');
const listed = (path) => ({ extra: [{ type: 'file', path, size: 1 }] });

it.each([
  ['an unknown id', { owner: 'other' }, 'answered 404. Check the id'],
  ['a dropped connection', { send: (out, bytes) => out.write(bytes.subarray(0, 99), () => out.destroy()) }, 'failed'],
  ['a short file', { send: (out, bytes) => out.end(bytes.subarray(0, 99)) }, 'came with 99 bytes'],
  ['other bytes', { send: (out, bytes) => out.end(Buffer.alloc(bytes.length)) }, 'does not match its checksum'],
  ['a name that climbs out', listed('line/short-v0/../../x'), "outside the dataset's folder"],
  ['a name with backslashes', listed('line/short-v0/..\\x'), "outside the dataset's folder"],
  ['a name in another folder', listed('line/short-v01/x'), "outside the dataset's folder"],
])('leaves no dataset after %s', async (_, hub, message) => {
  const { written } = await startHub(hub);
  await expect(loadTransitions(SOURCE)).rejects.toThrow(message);
  expect(written()).not.toContain(DATASET);
});

it('leaves no dataset when aborted', async () => {
  const controller = new AbortController();
  const { written } = await startHub({ send: (out) => out.write('start', () => controller.abort('enough')) });
  await expect(loadTransitions(SOURCE, { signal: controller.signal })).rejects.toBe('enough');
  expect(written()).not.toContain(DATASET);
});

it('waits as a busy hub asks, and a later call continues from what has arrived', async () => {
  const [warnings, ranges] = [captureWarnings(), []];
  const answers = [
    (out, bytes) => out.write(bytes.subarray(0, 99), () => setTimeout(() => out.destroy(), 200)),
    (out) => out.writeHead(429, { 'retry-after': '3600' }).end(),
    (out) => out.writeHead(503, { 'retry-after': '1' }).end(),
    (out, bytes) => out.writeHead(206).end(bytes.subarray(99)),
  ];
  const { written } = await startHub({ send: (out, bytes, range) => answers[ranges.push(range) - 1](out, bytes) });
  await expect(loadTransitions(SOURCE)).rejects.toThrow('answered 429, and asks to wait 3600 s');
  expect(plain(await loadTransitions(SOURCE))).toEqual(MINARI_DATA);
  expect(ranges).toEqual([undefined, ...Array(3).fill(expect.stringMatching(/^bytes=99-/))]);
  expect(warnings).toEqual(['finch: the hub answered 503; trying again in 1 s']);
  expect(written()).toHaveLength(7);
});
