// The three requests that a run makes to a Weights & Biases server.

import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { whole, z } from '../../core/options.js';
import { messageOf, parseJson } from '../../core/text.js';
import { packageVersion } from '../../storage/package.js';
import { appUrlOf } from './account.js';
import type { RunDescription } from './spool.js';

const TIMEOUT_MS = 30_000;
const MAX_RESPONSE_BYTES = 2 ** 20;
/** Besides every 5xx, the statuses after which a retry may succeed. */
const RETRYABLE_STATUSES = [408, 409, 425, 429];

const STATUS_QUERY = `query RunResumeStatus($project: String, $entity: String, $name: String!) {
  model(name: $project, entityName: $entity) { bucket(name: $name, missingOk: true) { id historyLineCount } }
}`;
const UPSERT_MUTATION = `mutation UpsertBucket($id: String, $name: String, $project: String, $entity: String, $groupName: String,
  $displayName: String, $notes: String, $config: JSONString, $jobType: String, $tags: [String!]) {
  upsertBucket(input: {id: $id, name: $name, modelName: $project, entityName: $entity, groupName: $groupName,
    displayName: $displayName, notes: $notes, config: $config, jobType: $jobType, tags: $tags}) {
    bucket { project { name entity { name } } }
  }
}`;

const responseSchema = z.object({
  data: z.unknown().optional(),
  errors: z.array(z.object({ message: z.string() })).nullish(),
});
const statusSchema = z.object({
  model: z.object({ bucket: z.object({ id: z.string(), historyLineCount: whole.nullish() }).nullish() }).nullish(),
});
const upsertSchema = z.object({
  upsertBucket: z.object({
    bucket: z.object({ project: z.object({ name: z.string(), entity: z.object({ name: z.string() }) }) }),
  }),
});

export class RequestError extends Error {
  /** `refused` is true if retrying is pointless. `waitMs` is the delay that the server asked for with `Retry-After`. */
  constructor(
    message: string,
    readonly refused = false,
    readonly waitMs = 0,
  ) {
    super(message);
  }
}

/** A run on the server. */
export interface RemoteRun {
  entity: string;
  project: string;
  id: string;
}

/** One request to a run's file stream. With no field set, it is a heartbeat. */
interface Update {
  /** History rows, and how many rows precede them. The offset makes a repeated request store them only once. */
  history?: { offset: number; content: readonly string[] };
  summary?: string;
  exitCode?: number;
}

function retryAfterMs({ headers }: IncomingMessage): number {
  const retryAfter = headers['retry-after'] ?? '';
  return (/^[\d.]+$/.test(retryAfter) ? 1000 * Number(retryAfter) : Date.parse(retryAfter) - Date.now()) || 0;
}

export class WandbClient {
  // A `#` field keeps the key out of `console.log`.
  readonly #key: string;

  constructor(
    private readonly server: string,
    key: string,
  ) {
    this.#key = key;
  }

  /** The server's own id for the run and how many rows it has, or undefined if there is no such run. */
  async find(run: RunDescription, signal: AbortSignal): Promise<{ storageId: string; rows: number } | undefined> {
    const variables = { project: run.project, entity: run.entity ?? null, name: run.id };
    const bucket = (await this.graphql(STATUS_QUERY, variables, statusSchema, signal)).model?.bucket;
    return bucket ? { storageId: bucket.id, rows: bucket.historyLineCount ?? 0 } : undefined;
  }

  /** Creates the run on the server, or updates its description. */
  async upsert(run: RunDescription, storageId: string | undefined, signal: AbortSignal): Promise<RemoteRun> {
    const { id, project, entity, group, name, notes, config, jobType, tags } = run;
    const given = { id: storageId, name: id, project, entity, groupName: group, displayName: name };
    const variables = Object.entries({ ...given, notes, config, jobType, tags }).map(([key, value]) => [
      key,
      value ?? null,
    ]);
    const { bucket } = (await this.graphql(UPSERT_MUTATION, Object.fromEntries(variables), upsertSchema, signal))
      .upsertBucket;
    return { entity: bucket.project.entity.name, project: bucket.project.name, id };
  }

  async stream(run: RemoteRun, { history, summary, exitCode }: Update, signal: AbortSignal): Promise<void> {
    const files = {
      'wandb-history.jsonl': history,
      'wandb-summary.json': summary && { offset: 0, content: [summary] },
    };
    const body = {
      ...((history || summary) && { files }),
      ...(exitCode !== undefined && { complete: true, exitcode: exitCode }),
    };
    const path = [run.entity, run.project, run.id].map(encodeURIComponent).join('/');
    await this.post(`/files/${path}/file_stream`, body, signal);
  }

  link({ entity, project, id }: RemoteRun): string {
    return `${appUrlOf(this.server)}/${[entity, project, 'runs', id].map(encodeURIComponent).join('/')}`;
  }

  private async graphql<T>(query: string, variables: object, schema: z.ZodType<T>, signal: AbortSignal): Promise<T> {
    const operationName = /\w+(?=\()/.exec(query)?.[0];
    const response = responseSchema.safeParse(
      await this.post('/graphql', { query, variables, operationName }, signal),
    ).data;
    const [error] = response?.errors ?? [];
    if (error) throw new RequestError(`${this.server} answered: ${this.redact(error.message)}`, true);
    const { data } = schema.safeParse(response?.data);
    if (data === undefined) throw new RequestError(`${this.server} does not answer as a W&B server does`);
    return data;
  }

  private async post(path: string, body: object, signal: AbortSignal): Promise<unknown> {
    const [response, text] = await this.send(path, JSON.stringify(body), signal).catch((error: unknown) => {
      // A host with several addresses fails with a code and no message.
      const reason = messageOf(error) || (error as NodeJS.ErrnoException).code;
      throw new RequestError(`${this.server}: ${signal.aborted ? 'no answer' : reason}`);
    });
    const { statusCode: status = 0 } = response;
    if (status >= 300) {
      const detail = status === 401 ? 'the API key is not accepted' : this.redact(text);
      const refused = status < 500 && !RETRYABLE_STATUSES.includes(status);
      throw new RequestError(
        `${this.server} answered ${status}${detail && `: ${detail}`}`,
        refused,
        retryAfterMs(response),
      );
    }
    // An HTML body, such as a proxy's login page, does not show that W&B received the request.
    if (/^\s*</.test(text)) throw new RequestError(`${this.server} does not answer as a W&B server does`);
    return parseJson(text);
  }

  /** Uses `node:http` because `fetch` keeps the process alive for a connection attempt that has been aborted. */
  private async send(path: string, body: string, signal: AbortSignal): Promise<[IncomingMessage, string]> {
    const open = this.server.startsWith('https:') ? httpsRequest : httpRequest;
    const headers = {
      authorization: `Basic ${this.credentials()}`,
      'content-type': 'application/json',
      'user-agent': `finch-rl/${packageVersion()}`,
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = open(this.server + path, { method: 'POST', headers, signal, timeout: TIMEOUT_MS }, resolve);
      request.on('error', reject).on('timeout', () => request.destroy(new Error('no answer')));
      request.end(body);
    });
    let text = '';
    for await (const chunk of response.setEncoding('utf8')) {
      text += chunk;
      if (text.length > MAX_RESPONSE_BYTES) break;
    }
    return [response, text];
  }

  private credentials(): string {
    return Buffer.from(`api:${this.#key}`).toString('base64');
  }

  /** Shortens a server's error text and removes the key from it, since a server may echo the request. */
  private redact(text: string): string {
    const redacted = text.replaceAll(this.credentials(), '...').replaceAll(this.#key, '...');
    return redacted.replace(/\s+/g, ' ').trim().slice(0, 200);
  }
}
