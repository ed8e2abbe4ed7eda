import { createHash } from 'node:crypto';
import { createServer } from 'node:http';
import { onTestFinished, vi } from 'vitest';
import { scratch } from './helpers.js';

export const COMMIT = 'c0ffee'.padEnd(40, '0');

/** Serves `files` as the dataset me/rows, and points Finch at that server and at an empty cache. */
export async function serveDataset(files) {
  const hub = { home: scratch(), requests: [], fetched: [], status: undefined };
  const server = createServer(({ url }, out) => {
    hub.requests.push(url);
    const name = url.split(`/datasets/me/rows/resolve/${COMMIT}/`)[1];
    const entries = Object.entries(files).map(([path, content]) => {
      const size = Buffer.byteLength(content);
      return {
        type: 'file',
        path,
        size,
        oid: createHash('sha1').update(`blob ${size}\0`).update(content).digest('hex'),
      };
    });
    if (name) hub.fetched.push(decodeURIComponent(name));
    if (hub.status) out.writeHead(hub.status).end();
    else if (name) out.end(files[decodeURIComponent(name)]);
    else if (!url.startsWith('/api/datasets/me/rows/')) out.writeHead(401).end();
    else if (url.includes(`/tree/${COMMIT}`)) out.end(JSON.stringify(entries));
    else if (/revision\/(main|v1)\?/.test(url)) out.end(JSON.stringify({ sha: COMMIT }));
    else out.writeHead(404, { 'x-error-code': 'RevisionNotFound' }).end();
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => {
    server.close().closeAllConnections();
    vi.unstubAllEnvs();
  });
  for (const name of Object.keys(process.env))
    if (/^(HF|HUGGINGFACE|TRANSFORMERS)_/.test(name)) vi.stubEnv(name, undefined);
  vi.stubEnv('HF_ENDPOINT', `http://127.0.0.1:${server.address().port}`);
  vi.stubEnv('HF_HOME', hub.home);
  return hub;
}
