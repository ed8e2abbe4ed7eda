import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../core/text.js';
import { type RemoteRun, RequestError, type WandbClient } from './client.js';
import type { Spool } from './spool.js';

/** The sender's timing, in milliseconds. */
interface Intervals {
  /** The shortest time between two updates, since the service limits their rate. */
  update: number;
  /** The longest time between two updates. The service marks a silent run as crashed. */
  heartbeat: number;
  firstRetry: number;
  maxRetry: number;
}

const INTERVALS: Intervals = { update: 2000, heartbeat: 30_000, firstRetry: 250, maxRetry: 60_000 };
const MAX_WAIT_MS = 600_000;
/**
 * The size of a batch, in characters. A backlog is sent in batches that a slow connection can deliver before `finish`
 * times out.
 */
const BATCH_SIZE = 2 ** 18;

interface SenderHooks {
  /** Called when the server already has the run, with its row count. Returns true if it gave the spool a new run id. */
  onRunFound?(rows: number): Promise<boolean>;
  onConnected?(link: string): void;
  /** Called for the first failure after a success, and for any new refusal. */
  onFailure?(reason: string, refused: boolean): void;
}

/** Keeps a server up to date with a spool, in the background. */
export class Sender {
  private remote: RemoteRun | undefined;
  /** How many rows the server has. */
  private sent = 0;
  private failure: string | undefined;
  private deadline: NodeJS.Timeout | undefined;
  private readonly finishing = new AbortController();
  private readonly givenUp = new AbortController();
  private readonly running: Promise<boolean>;

  constructor(
    private readonly client: WandbClient,
    private readonly spool: Spool,
    private readonly hooks: SenderHooks = {},
    private readonly intervals = INTERVALS,
  ) {
    this.running = this.run();
  }

  /**
   * Sends the remaining rows, and gives up once the server has accepted nothing for `timeoutMs`. Resolves to the reason
   * for giving up, or undefined on success.
   */
  async finish(timeoutMs: number): Promise<string | undefined> {
    this.deadline = setTimeout(() => this.givenUp.abort(), timeoutMs);
    this.finishing.abort();
    const done = await this.running;
    clearTimeout(this.deadline);
    return done ? undefined : (this.failure ?? 'there was no time to send it');
  }

  /** The sending loop. It never rejects, and resolves to whether the server has the whole spool. */
  private async run(): Promise<boolean> {
    const { update, heartbeat, firstRetry, maxRetry } = this.intervals;
    const [finishing, givenUp] = [this.finishing.signal, this.givenUp.signal];
    let [retry, lastUpdate] = [firstRetry, performance.now()];
    while (!givenUp.aborted) {
      const isLast = finishing.aborted;
      try {
        this.remote ??= await this.connect();
        if (isLast || this.sent < this.spool.rows.length || performance.now() - lastUpdate >= heartbeat) {
          const sentAll = await this.send(this.remote, isLast);
          lastUpdate = performance.now();
          [this.failure, retry] = [undefined, firstRetry];
          if (!sentAll) continue;
          if (isLast) return true;
        }
        await pause(update, finishing);
      } catch (error) {
        if (givenUp.aborted) {
          this.failure ??= messageOf(error);
          break;
        }
        const { refused = true, waitMs = 0 } = error instanceof RequestError ? error : {};
        const isNewFailure = this.failure === undefined || (refused && this.failure !== messageOf(error));
        this.failure = messageOf(error);
        if (isNewFailure && !finishing.aborted) this.hooks.onFailure?.(this.failure, refused);
        if (refused && isLast) break;
        // Jitter keeps runs that failed together from retrying together.
        const backOff = retry + randomInt(Math.ceil(retry / 4));
        const retryAfter = pause(Math.min(waitMs, MAX_WAIT_MS), givenUp);
        // The end of the run cuts a long pause short, but not one that the server asked for.
        await Promise.all([retryAfter, pause(refused ? MAX_WAIT_MS : backOff, isLast ? givenUp : finishing)]);
        retry = !isLast && finishing.aborted ? firstRetry : Math.min(2 * retry, maxRetry);
      }
    }
    return false;
  }

  private async connect(): Promise<RemoteRun> {
    const { signal } = this.givenUp;
    let found = await this.client.find(this.spool.run, signal);
    if (found && (await this.hooks.onRunFound?.(found.rows))) found = undefined;
    const remote = await this.client.upsert(this.spool.run, found?.storageId, signal);
    this.sent = found?.rows ?? 0;
    this.deadline?.refresh();
    this.hooks.onConnected?.(this.client.link(remote));
    return remote;
  }

  /** Sends one batch. Returns whether the batch reached the last row that the spool had at the time. */
  private async send(remote: RemoteRun, isLast: boolean): Promise<boolean> {
    const { rows, ending } = this.spool;
    const content: string[] = [];
    for (let size = 0; size < BATCH_SIZE && this.sent + content.length < rows.length; ) {
      content.push(rows[this.sent + content.length].row);
      size += content[content.length - 1].length;
    }
    const sentAll = this.sent + content.length >= rows.length;
    // If the server has more rows than the spool, a copy of the run continued from here, so this ending is stale.
    const end = isLast && sentAll && this.sent <= rows.length ? ending : undefined;
    const history = content.length > 0 ? { offset: this.sent, content } : undefined;
    const summary = end?.summary ?? content.at(-1);
    await this.client.stream(remote, { history, summary, exitCode: end?.exitCode }, this.givenUp.signal);
    this.sent += content.length;
    this.deadline?.refresh();
    return sentAll;
  }
}

/** Sleeps for `ms` or until `signal` aborts, without keeping the process alive. */
function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(Math.max(0, ms), undefined, { signal, ref: false }).catch(() => undefined);
}
