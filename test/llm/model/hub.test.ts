import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, readlinkSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { loadModelData } from '#src/node/llm/load-model.js';
import { captureWarnings, runNode, scratch } from '../../support/helpers.js';
import { writeTinyModel } from '../../support/tiny-model.js';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

const [ID, COMMIT] = ['me/tiny', 'c0ffee'.padEnd(40, '0')];
const load = (options) => loadModelData(ID, { verbose: false, ...options });
const hash = (kind, ...parts) => parts.reduce((all, part) => all.update(part), createHash(kind)).digest('hex');

async function serve(handler) {
  const server = createServer(handler);
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A hub that redirects to a second server for weights. A test may replace its `send`, or set `intercept`. */
async function startHub(options = {}) {
  const folder = writeTinyModel(scratch(), options);
  for (const name of ['pytorch_model.bin', 'modeling.py']) writeFileSync(join(folder, name), 'not needed');
  const bytesOf = (name) => readFileSync(join(folder, name));
  const entries = readdirSync(folder).map((path) => {
    const bytes = bytesOf(path);
    const lfs = path.endsWith('.safetensors') ? { oid: hash('sha256', bytes) } : undefined;
    return { type: 'file', path, size: bytes.length, oid: hash('sha1', `blob ${bytes.length}\0`, bytes), lfs };
  });
  const home = scratch();
  const root = join(home, 'hub/models--me--tiny');
  const weights = entries.find(({ lfs }) => lfs);
  const hub = { folder, home, root, weights, requests: [], stored: [], send: (out, bytes) => out.end(bytes) };
  /** The range that continues the weights after 999 bytes. */
  hub.rest = `bytes=999-${weights.size - 1}`;
  const storage = await serve(({ url, headers }, out) => {
    hub.stored.push(headers);
    const from = Number(!hub.ignoreRange && (/\d+/.exec(headers.range)?.[0] ?? 0));
    out.statusCode = from ? 206 : 200;
    hub.send(out, bytesOf(url).subarray(from));
  });
  const endpoint = await serve(({ url, headers }, out) => {
    hub.requests.push({ url, token: headers.authorization });
    if (hub.intercept?.(out, url)) return;
    const name = url.split(`/${ID}/resolve/${COMMIT}/`)[1];
    if (name?.endsWith('.safetensors')) out.writeHead(302, { location: `${storage}/${name}` }).end();
    else if (name) out.end(bytesOf(name));
    else if (!url.startsWith(`/api/models/${ID}/`)) out.writeHead(401).end();
    else if (url.includes(`/tree/${COMMIT}`)) out.end(JSON.stringify(entries));
    else if (/revision\/(main|refs%2Fpr%2F1|c0ffee0+)\?/.test(url)) out.end(JSON.stringify({ sha: COMMIT }));
    else out.writeHead(404, { 'x-error-code': 'RevisionNotFound' }).end();
  });
  for (const name of Object.keys(process.env))
    if (/^(HF|HUGGINGFACE|TRANSFORMERS)_/.test(name)) vi.stubEnv(name, undefined);
  vi.stubEnv('HF_ENDPOINT', endpoint);
  vi.stubEnv('HF_HOME', home);
  hub.fetched = () => hub.requests.flatMap(({ url }) => url.split(`/resolve/${COMMIT}/`).slice(1));
  hub.unfinished = () => readdirSync(join(root, 'blobs')).filter((name) => name.endsWith('.incomplete'));
  hub.hasSaved = (size) =>
    vi.waitUntil(
      () =>
        hub.unfinished().some((name) => statSync(join(root, 'blobs', name), { throwIfNoEntry: false })?.size === size),
      { timeout: 30_000, interval: 10 },
    );
  return hub;
}

it('downloads only what it needs, once, into the standard layout', async () => {
  const hub = await startHub({ shards: 2 });
  vi.stubEnv('HF_HUB_ETAG_TIMEOUT', '1500000000');
  const { fingerprint } = await loadModelData(hub.folder);
  const folder = join(hub.root, 'snapshots', COMMIT);
  expect(await load()).toMatchObject({ name: ID, revision: undefined, folder, fingerprint });
  expect(await load({ revision: 'refs/pr/1' })).toMatchObject({ revision: 'refs/pr/1', folder });
  await load({ revision: COMMIT });
  expect(hub.fetched().sort()).toEqual(readdirSync(hub.folder).filter((name) => !/\.(bin|py)$/.test(name)));
  expect(readlinkSync(join(folder, hub.weights.path))).toBe(`../../blobs/${hub.weights.lfs.oid}`);
  expect(['main', 'refs/pr/1'].map((name) => readFileSync(join(hub.root, 'refs', name), 'utf8'))).toEqual([
    COMMIT,
    COMMIT,
  ]);
});

it('shows progress unless told not to', async () => {
  await startHub({ layers: 3 });
  const written = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  const shown = async (verbose) => {
    vi.stubEnv('HF_HUB_CACHE', scratch());
    written.mockClear();
    await load({ verbose });
    return written.mock.lastCall?.[0];
  };
  expect(await shown(undefined)).toMatch(/Downloading me\/tiny: 100% of \d+ kB/);
  expect(await shown(false)).toBeUndefined();
  vi.stubEnv('HF_HUB_DISABLE_PROGRESS_BARS', '1');
  expect(await shown(true)).toBeUndefined();
});

it('shows the token to the hub alone, and in no message', async () => {
  const hub = await startHub();
  writeFileSync(join(hub.home, 'token'), 'from-file\n');
  await load();
  expect(new Set(hub.requests.map(({ token }) => token))).toEqual(new Set(['Bearer from-file']));
  expect(hub.stored.map(({ authorization }) => authorization)).toEqual([undefined]);
  vi.stubEnv('HF_TOKEN', 'made-up');
  await load();
  expect(hub.requests.at(-1).token).toBe('Bearer made-up');
  vi.stubEnv('HF_TOKEN', 'made\nup');
  await expect(loadModelData('me/other')).rejects.toThrow(/HF_TOKEN holds characters that no token has$/);
});

it('loads from the cache when the hub is down, silent or forbidden', async () => {
  const hub = await startHub();
  const { folder } = await load();
  const warnings = captureWarnings();
  vi.stubEnv('HF_HUB_ETAG_TIMEOUT', '0.05');
  for (hub.intercept of [(out) => out.destroy(), (out) => out.writeHead(503).end(), () => true]) await load();
  expect(warnings).toEqual(Array(3).fill(expect.stringContaining('using the cached copy of me/tiny')));
  expect(warnings[2]).toContain('silent for 0.05 s');
  vi.stubEnv('HF_HUB_OFFLINE', '1');
  await load();
  await load({ revision: COMMIT });
  await expect(loadModelData('me/other')).rejects.toThrow(/not in the cache .* HF_HUB_OFFLINE forbids/);
  rmSync(join(folder, 'model.safetensors'));
  await expect(load()).rejects.toThrow('the cached copy lacks model.safetensors, and HF_HUB_OFFLINE');
  expect(warnings).toHaveLength(3);
});

it.each([false, true])('continues after a dropped connection (ranges ignored: %s)', async (ignoreRange) => {
  const hub = Object.assign(await startHub(), { ignoreRange });
  hub.send = (out, bytes) => {
    if (hub.stored.length > 1) out.end(bytes);
    else out.write(bytes.subarray(0, 999), () => hub.hasSaved(999).then(() => out.destroy()));
  };
  await load();
  expect(hub.stored.map(({ range }) => range)).toEqual([undefined, hub.rest]);
  expect(hub.unfinished()).toEqual([]);
});

it('names a download that stalls, and continues it on the next call', async () => {
  const hub = await startHub();
  vi.stubEnv('HF_HUB_DOWNLOAD_TIMEOUT', '0.3');
  hub.send = (out, bytes) => (hub.stored.length === 1 ? out.write(bytes.subarray(0, 999)) : out.destroy());
  await expect(load()).rejects.toThrow(`model.safetensors was cut off at 999 of ${hub.weights.size} bytes`);
  expect(existsSync(join(hub.root, 'refs'))).toBe(false);
  hub.send = (out, bytes) => out.end(bytes);
  await load();
  expect(hub.stored.at(-1).range).toBe(hub.rest);
});

it('waits as long as a busy hub asks, for the listing and for a file', async () => {
  const [hub, warnings] = [await startHub(), captureWarnings()];
  const busy = new Map([
    ['/tree/', [429, { ratelimit: '"api";r=0;t=2' }]],
    ['.safetensors', [503, { ratelimit: '"resolvers";r=40;t=200' }]],
  ]);
  hub.intercept = (out, url) =>
    [...busy].some(([part, answer]) => url.includes(part) && busy.delete(part) && out.writeHead(...answer).end());
  const started = performance.now();
  await load();
  expect(performance.now() - started).toBeGreaterThan(2900);
  expect(warnings.join()).toMatch(/429; trying again in 2 s.*503; trying again in 1 s/);
});

it('can be aborted while it waits until a date', async () => {
  const [hub, warnings, controller] = [await startHub(), captureWarnings(), new AbortController()];
  hub.intercept = (out) => out.writeHead(429, { 'retry-after': new Date(Date.now() + 100_000).toUTCString() }).end();
  const loading = load({ signal: controller.signal });
  await vi.waitFor(() => expect(warnings.join()).toMatch(/trying again in (9\d|100) s/), 10_000);
  controller.abort('enough');
  await expect(loading).rejects.toBe('enough');
});

it('loads a public model in spite of a stale token', async () => {
  const [hub, warnings] = [await startHub(), captureWarnings()];
  vi.stubEnv('HF_TOKEN', 'expired');
  hub.intercept = (out) => hub.requests.at(-1).token && out.writeHead(401).end();
  await load();
  expect(warnings).toEqual([expect.stringContaining('the hub refuses the token')]);
  await expect(loadModelData('me/private')).rejects.toThrow('set HF_TOKEN to a token with access');
});

it('keeps no bytes that fail their checksum', async () => {
  const hub = await startHub();
  hub.send = (out, bytes) => out.end(Buffer.alloc(bytes.length));
  await expect(load()).rejects.toThrow('model.safetensors does not match its checksum');
  expect(hub.unfinished()).toEqual([]);
});

it('stops when aborted', async () => {
  const hub = await startHub();
  const controller = new AbortController();
  hub.send = (out) => out.write('start', () => controller.abort('enough'));
  await expect(load({ signal: controller.signal })).rejects.toBe('enough');
});

it('waits for the download of another process, and takes it over when that is killed', async () => {
  const hub = await startHub();
  const started = new Promise((resolve) => {
    hub.send = (out, bytes) => out.write(bytes.subarray(0, 999), resolve);
  });
  const script = `import { loadModelData } from '#src/node/llm/load-model.js'; console.log(); await loadModelData('${ID}')`;
  let kill = () => {};
  const other = runNode(['--input-type=module', '-e', script], {
    onOutput: (child) => (kill = () => child.kill('SIGKILL')),
  });
  await started;
  await hub.hasSaved(999);
  hub.send = (out, bytes) => out.end(bytes);
  const both = Promise.all([load(), load()]);
  await new Promise((resolve) => setTimeout(resolve, 250));
  expect(hub.stored).toHaveLength(1);
  kill();
  await Promise.all([other, both]);
  expect(hub.stored.map(({ range }) => range)).toContain(hub.rest);
  expect(hub.unfinished()).toEqual([]);
});

it('names an unknown id or revision, and a gated model', async () => {
  const hub = await startHub();
  await expect(loadModelData('me/other')).rejects.toThrow(/no model folder has this path, and .* has no such model/);
  await expect(load({ revision: 'v9' })).rejects.toThrow('has no revision "v9"');
  hub.intercept = (out, url) => url.includes('/resolve/') && out.writeHead(403, { 'x-error-code': 'GatedRepo' }).end();
  await expect(load()).rejects.toThrow(/it is gated. Ask for access at .*me\/tiny, and set HF_TOKEN/);
  expect(hub.fetched()).toEqual(['config.json']);
});

it('says so when a server answers with a web page', async () => {
  const hub = await startHub();
  hub.intercept = (out) => out.end('<html>');
  await expect(load()).rejects.toThrow('did not answer with a commit');
  hub.intercept = (out, url) => url.includes('/tree/') && out.end('<html>');
  await expect(load()).rejects.toThrow('did not answer with a list of files');
});

it('ends a listing whose next page is always the same', async () => {
  const hub = await startHub();
  hub.intercept = (out, url) => void out.setHeader('link', `<${process.env.HF_ENDPOINT}${url}>; rel="next"`);
  await load();
  expect(hub.requests.filter(({ url }) => url.includes('/tree/'))).toHaveLength(2);
});

it('refuses what is unsupported before it downloads any weights', async () => {
  const hub = await startHub({ config: { model_type: 'gemma' } });
  await expect(load()).rejects.toThrow('Supported: LlamaForCausalLM');
  expect(hub.fetched()).toEqual(['config.json']);
});

it('refuses what is too large before it downloads any weights', async () => {
  const hub = await startHub();
  hub.weights.size = 2 ** 50;
  vi.spyOn(process, 'constrainedMemory').mockReturnValue(1000);
  await expect(load()).rejects.toThrow('of memory, and this process may use 1 kB');
  vi.restoreAllMocks();
  await expect(load()).rejects.toThrow('free. Set HF_HUB_CACHE');
  expect(hub.fetched()).toEqual(['config.json']);
});
