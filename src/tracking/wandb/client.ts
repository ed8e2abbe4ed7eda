// The three requests that a run needs of a Weights & Biases server.

import { type IncomingMessage, request as plainRequest } from 'node:http';
import { request as secureRequest } from 'node:https';
import { whole, z } from '../../core/options.js';
import { packageVersion } from '../../core/package.js';
import { messageOf, parseJson } from '../../core/text.js';
import { pagesOf } from './account.js';
import type { RunDescription } from './spool.js';

const TIMEOUT_MS = 30_000;
const MAX_ANSWER_BYTES = 2 ** 20;
/** With every 5xx, the answers that the same request may not get again. */
const PASSING = [408, 409, 425, 429];

const STATUS = `query RunResumeStatus($project: String, $entity: String, $name: String!) {
  model(name: $project, entityName: $entity) { bucket(name: $name, missingOk: true) { id historyLineCount } }
}`;
const UPSERT = `mutation UpsertBucket($id: String, $name: String, $project: String, $entity: String, $groupName: String,
  $displayName: String, $notes: String, $config: JSONString, $jobType: String, $tags: [String!]) {
  upsertBucket(input: {id: $id, name: $name, modelName: $project, entityName: $entity, groupName: $groupName,
    displayName: $displayName, notes: $notes, config: $config, jobType: $jobType, tags: $tags}) {
    bucket { project { name entity { name } } }
  }
}`;

const answerSchema = z.object({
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
  /** `refused` says that trying again is of no use. `waitMs` is how long the server asked to be left alone. */
  constructor(
    message: string,
    readonly refused = false,
    readonly waitMs = 0,
  ) {
    super(message);
  }
}

/** A run on the server. */
export interface Place {
  entity: string;
  project: string;
  id: string;
}

/** With none of its parts, it says that the run is alive. */
interface Update {
  /** Rows of the history, and the number of those before them. Sent twice, they are stored once. */
  history?: { offset: number; content: readonly string[] };
  summary?: string;
  exitCode?: number;
}

function waitOf({ headers }: IncomingMessage): number {
  const asked = headers['retry-after'] ?? '';
  return (/^[\d.]+$/.test(asked) ? 1000 * Number(asked) : Date.parse(asked) - Date.now()) || 0;
}

export class WandbClient {
  // Hidden from `console.log`.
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
    const bucket = (await this.graphql(STATUS, variables, statusSchema, signal)).model?.bucket;
    return bucket ? { storageId: bucket.id, rows: bucket.historyLineCount ?? 0 } : undefined;
  }

  /** Makes the run, or brings its description up to date. */
  async upsert(run: RunDescription, storageId: string | undefined, signal: AbortSignal): Promise<Place> {
    const { id, project, entity, group, name, notes, config, jobType, tags } = run;
    const given = { id: storageId, name: id, project, entity, groupName: group, displayName: name };
    const variables = Object.entries({ ...given, notes, config, jobType, tags }).map(([key, value]) => [
      key,
      value ?? null,
    ]);
    const { bucket } = (await this.graphql(UPSERT, Object.fromEntries(variables), upsertSchema, signal)).upsertBucket;
    return { entity: bucket.project.entity.name, project: bucket.project.name, id };
  }

  async stream(place: Place, { history, summary, exitCode }: Update, signal: AbortSignal): Promise<void> {
    const files = {
      'wandb-history.jsonl': history,
      'wandb-summary.json': summary && { offset: 0, content: [summary] },
    };
    const body = {
      ...((history || summary) && { files }),
      ...(exitCode !== undefined && { complete: true, exitcode: exitCode }),
    };
    const path = [place.entity, place.project, place.id].map(encodeURIComponent).join('/');
    await this.post(`/files/${path}/file_stream`, body, signal);
  }

  link({ entity, project, id }: Place): string {
    return `${pagesOf(this.server)}/${[entity, project, 'runs', id].map(encodeURIComponent).join('/')}`;
  }

  private async graphql<T>(query: string, variables: object, schema: z.ZodType<T>, signal: AbortSignal): Promise<T> {
    const operationName = /\w+(?=\()/.exec(query)?.[0];
    const answer = answerSchema.safeParse(
      await this.post('/graphql', { query, variables, operationName }, signal),
    ).data;
    const [error] = answer?.errors ?? [];
    if (error) throw new RequestError(`${this.server} answered: ${this.quote(error.message)}`, true);
    const { data } = schema.safeParse(answer?.data);
    if (data === undefined) throw new RequestError(`${this.server} does not answer as a W&B server does`);
    return data;
  }

  private async post(path: string, body: object, signal: AbortSignal): Promise<unknown> {
    const [response, text] = await this.exchange(path, JSON.stringify(body), signal).catch((error: unknown) => {
      // A host with several addresses fails with a code and no message.
      const reason = messageOf(error) || (error as NodeJS.ErrnoException).code;
      throw new RequestError(`${this.server}: ${signal.aborted ? 'no answer' : reason}`);
    });
    const { statusCode: status = 0 } = response;
    if (status >= 300) {
      const detail = status === 401 ? 'the API key is not accepted' : this.quote(text);
      const refused = status < 500 && !PASSING.includes(status);
      throw new RequestError(`${this.server} answered ${status}${detail && `: ${detail}`}`, refused, waitOf(response));
    }
    // A proxy's login page is no receipt.
    if (/^\s*</.test(text)) throw new RequestError(`${this.server} does not answer as a W&B server does`);
    return parseJson(text);
  }

  /** Not `fetch`, which keeps the process alive for a connection that it has been told to give up. */
  private async exchange(path: string, body: string, signal: AbortSignal): Promise<[IncomingMessage, string]> {
    const send = this.server.startsWith('https:') ? secureRequest : plainRequest;
    const headers = {
      authorization: `Basic ${this.credentials()}`,
      'content-type': 'application/json',
      'user-agent': `finch-rl/${packageVersion()}`,
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = send(this.server + path, { method: 'POST', headers, signal, timeout: TIMEOUT_MS }, resolve);
      request.on('error', reject).on('timeout', () => request.destroy(new Error('no answer')));
      request.end(body);
    });
    let text = '';
    for await (const chunk of response.setEncoding('utf8')) {
      text += chunk;
      if (text.length > MAX_ANSWER_BYTES) break;
    }
    return [response, text];
  }

  private credentials(): string {
    return Buffer.from(`api:${this.#key}`).toString('base64');
  }

  /** A server may repeat the request in its complaint. */
  private quote(text: string): string {
    const hidden = text.replaceAll(this.credentials(), '...').replaceAll(this.#key, '...');
    return hidden.replace(/\s+/g, ' ').trim().slice(0, 200);
  }
}
