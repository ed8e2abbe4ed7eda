import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished, vi } from 'vitest';
import { scratch } from './helpers.js';

export const KEY = 'c0ffee'.repeat(7).slice(0, 40);
const CREDENTIALS = Buffer.from(`api:${KEY}`).toString('base64');
export const LEAK = new RegExp(`${KEY.slice(0, 12)}|${CREDENTIALS.slice(0, 24)}`);

/** Python's JSON, with `NaN` and the infinities as text. */
export const parseRow = (line) => JSON.parse(line.replace(/(?<=[:,[])(-?Infinity|NaN)(?=[,}\]])/g, '"$1"'));

/** The files under a folder that hold the key. */
export function leaksIn(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map((file) => join(file.parentPath ?? file.path, file.name));
  return paths.filter((path) => LEAK.test(readFileSync(path, 'latin1')));
}

function answerQuery({ runs, url }, { operationName, variables }) {
  const run = runs.get(variables?.name);
  if (operationName === 'RunResumeStatus') {
    const bucket = run && {
      ...{ id: `stored-${variables.name}`, name: variables.name, config: run.config, tags: run.tags },
      ...{ historyLineCount: run.lines.length, logLineCount: 0, eventsLineCount: 0, eventsTail: '[]' },
      historyTail: JSON.stringify(run.lines.slice(-1)),
      summaryMetrics: run.summary ?? '{}',
      wandbConfig: JSON.stringify(parseRow(run.config)._wandb?.value ?? {}),
    };
    return { model: { bucket: bucket ?? null } };
  }
  if (operationName === 'UpsertBucket') {
    const given = Object.entries(variables).filter(([, value]) => value !== null);
    const updated = Object.assign(run ?? { entity: 'me', lines: [], received: 0 }, Object.fromEntries(given));
    runs.set(variables.name, updated);
    const project = { name: updated.project, entity: { name: updated.entity } };
    return { upsertBucket: { bucket: { id: `stored-${variables.name}`, name: variables.name, project } } };
  }
  if (operationName === 'CreateRunFiles')
    return { createRunFiles: { files: variables.files.map((name) => ({ name, uploadUrl: `${url}/upload` })) } };
  return {};
}

function store(run, { files = {}, exitcode }) {
  const { offset = 0, content = [] } = files['wandb-history.jsonl'] ?? {};
  for (const [i, line] of content.entries()) run.lines[offset + i] = line;
  run.received += content.length;
  run.summary = files['wandb-summary.json']?.content[0] ?? run.summary;
  run.exitcode = exitcode;
}

/**
 * Stands in for the hosted service, and points the environment at it. While `fault` is set, it sees each request
 * first, and returns true for those that it has dealt with.
 */
export async function wandbServer() {
  const state = { runs: new Map(), requests: [], fault: undefined, url: '' };
  const server = createServer(async (request, response) => {
    const sent = await text(request).catch(() => undefined);
    if (sent === undefined || request.method !== 'POST') return void response.end();
    const { url, headers } = request;
    const body = JSON.parse(sent);
    state.requests.push({ url, headers, body, at: performance.now() });
    if (state.fault?.(response, state.requests.at(-1))) return;
    if (headers.authorization !== `Basic ${CREDENTIALS}`) return void response.writeHead(401).end();
    if (url === '/graphql') return void response.end(JSON.stringify({ data: answerQuery(state, body) }));
    const [, , entity, project, id] = url.split('/').map(decodeURIComponent);
    const run = state.runs.get(id);
    if (run?.entity !== entity || run.project !== project) return void response.writeHead(404).end();
    store(run, body);
    response.end('{}');
  });
  const open = (port) => once(server.listen(port, '127.0.0.1'), 'listening');
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  await open(0);
  const { port } = server.address();
  state.url = `http://127.0.0.1:${port}`;

  for (const name of Object.keys(process.env)) if (name.startsWith('WANDB_')) vi.stubEnv(name, undefined);
  vi.stubEnv('WANDB_BASE_URL', state.url);
  vi.stubEnv('WANDB_API_KEY', KEY);
  vi.stubEnv('WANDB_CONFIG_DIR', scratch());
  vi.stubEnv('NETRC', join(scratch(), 'netrc'));
  onTestFinished(() => {
    close();
    vi.unstubAllEnvs();
  });
  /** For each run, the generation of each row. A gap shows as undefined. */
  const generations = () =>
    [...state.runs.values()].map(({ lines }) => Array.from(lines, (line) => line && parseRow(line)['run/generation']));
  return Object.assign(state, { close, reopen: () => open(port), generations });
}
