import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../core/text.js';
import { type Place, RequestError, type WandbClient } from './client.js';
import type { Spool } from './spool.js';

/** In milliseconds. */
interface Pace {
  /** The least time between two updates, since the service limits their rate. */
  update: number;
  /** The most, or the service would take the run for crashed. */
  heartbeat: number;
  firstRetry: number;
  lastRetry: number;
}

const PACE: Pace = { update: 2000, heartbeat: 30_000, firstRetry: 250, lastRetry: 60_000 };
const MAX_WAIT_MS = 600_000;
/** In characters. A backlog goes in pieces that a slow line can deliver before the run stops waiting. */
const BATCH_SIZE = 2 ** 18;

interface SenderHooks {
  /** The server has this many rows of the run. True says that the spool now describes another run. */
  found?(rows: number): Promise<boolean>;
  connected?(link: string): void;
  /** The first failure after a success, and any new refusal. */
  failed?(reason: string, refused: boolean): void;
}

/** Keeps a server up to date with a spool, in the background. */
export class Sender {
  private place: Place | undefined;
  /** The rows that the server has. */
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
    private readonly pace = PACE,
  ) {
    this.running = this.run();
  }

  /** Sends the rest, and gives up once the server has taken nothing for `patienceMs`. Resolves to why, if it did. */
  async finish(patienceMs: number): Promise<string | undefined> {
    this.deadline = setTimeout(() => this.givenUp.abort(), patienceMs);
    this.finishing.abort();
    const done = await this.running;
    clearTimeout(this.deadline);
    return done ? undefined : (this.failure ?? 'there was no time to send it');
  }

  /** Never rejects. Resolves to whether the server has it all. */
  private async run(): Promise<boolean> {
    const { update, heartbeat, firstRetry, lastRetry } = this.pace;
    const [finishing, givenUp] = [this.finishing.signal, this.givenUp.signal];
    let [retry, lastUpdate] = [firstRetry, performance.now()];
    while (!givenUp.aborted) {
      const isLast = finishing.aborted;
      try {
        this.place ??= await this.connect();
        if (isLast || this.sent < this.spool.rows.length || performance.now() - lastUpdate >= heartbeat) {
          const isAll = await this.send(this.place, isLast);
          lastUpdate = performance.now();
          [this.failure, retry] = [undefined, firstRetry];
          if (!isAll) continue;
          if (isLast) return true;
        }
        await pause(update, finishing);
      } catch (error) {
        if (givenUp.aborted) {
          this.failure ??= messageOf(error);
          break;
        }
        const { refused = true, waitMs = 0 } = error instanceof RequestError ? error : {};
        const isNews = this.failure === undefined || (refused && this.failure !== messageOf(error));
        this.failure = messageOf(error);
        if (isNews && !finishing.aborted) this.hooks.failed?.(this.failure, refused);
        if (refused && isLast) break;
        // Runs that failed together should not come back together.
        const backOff = retry + randomInt(Math.ceil(retry / 4));
        const asked = pause(Math.min(waitMs, MAX_WAIT_MS), givenUp);
        // The end of the run cuts a long pause short, but not one that the server asked for.
        await Promise.all([asked, pause(refused ? MAX_WAIT_MS : backOff, isLast ? givenUp : finishing)]);
        retry = !isLast && finishing.aborted ? firstRetry : Math.min(2 * retry, lastRetry);
      }
    }
    return false;
  }

  private async connect(): Promise<Place> {
    const { signal } = this.givenUp;
    let found = await this.client.find(this.spool.run, signal);
    if (found && (await this.hooks.found?.(found.rows))) found = undefined;
    const place = await this.client.upsert(this.spool.run, found?.storageId, signal);
    this.sent = found?.rows ?? 0;
    this.deadline?.refresh();
    this.hooks.connected?.(this.client.link(place));
    return place;
  }

  /** Sends one batch. Returns whether it reached the end of the rows as they stood. */
  private async send(place: Place, isLast: boolean): Promise<boolean> {
    const { rows, ending } = this.spool;
    const content: string[] = [];
    for (let size = 0; size < BATCH_SIZE && this.sent + content.length < rows.length; ) {
      content.push(rows[this.sent + content.length].row);
      size += content[content.length - 1].length;
    }
    const isAll = this.sent + content.length >= rows.length;
    // Where the server is ahead, a copy of the run went on from here, and this ending is out of date.
    const end = isLast && isAll && this.sent <= rows.length ? ending : undefined;
    const history = content.length > 0 ? { offset: this.sent, content } : undefined;
    const summary = end?.summary ?? content.at(-1);
    await this.client.stream(place, { history, summary, exitCode: end?.exitCode }, this.givenUp.signal);
    this.sent += content.length;
    this.deadline?.refresh();
    return isAll;
  }
}

/** Ends early at the signal, and does not keep the process alive. */
function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(Math.max(0, ms), undefined, { signal, ref: false }).catch(() => undefined);
}
