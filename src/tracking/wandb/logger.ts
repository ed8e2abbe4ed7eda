import { randomBytes } from 'node:crypto';
import { dirname } from 'node:path';
import { withoutApiKeys } from '../../core/secrets.js';
import { warn, warnOnce } from '../../core/warn.js';
import type { GenerationRecord } from '../../evolution/strategy.js';
import { SPOOL_FOLDER } from '../../storage/run-folder.js';
import { pythonJson } from '../json.js';
import type { Logger, RunInfo, RunSummary } from '../logger.js';
import { seriesOf } from '../series.js';
import type { WandbClient } from './client.js';
import { Sender } from './sender.js';
import { type RunDescription, Spool } from './spool.js';

const DEFAULT_PROJECT = 'finch';
/** Someone who stops a run is waiting for it. */
const ABORTED_PATIENCE_MS = 2000;
/** W&B shows these as finished, killed and failed. */
const EXIT_CODES = { target: 0, maxSteps: 0, aborted: 255, error: 1 };

interface WandbSetup {
  /** Undefined offline. */
  client: WandbClient | undefined;
  /** Where the spool goes. Without one it stays in memory, unless the run ends with rows unsent. */
  folder: string | undefined;
  /** What the options and variables say of the run. */
  given: Partial<Omit<RunDescription, 'config' | 'seed' | 'started'>>;
  extraConfig: Record<string, unknown> | undefined;
  /** The spool of the run that this one continues, if any. */
  earlier(run: RunInfo): Spool | undefined;
  patienceMs: number;
  verbose: boolean;
}

const freshId = (): string => randomBytes(6).toString('hex');

function valuesOf(record: GenerationRecord, time: number): Record<string, unknown> {
  return { ...seriesOf(record), _step: record.steps, _runtime: record.seconds, _timestamp: time };
}

/** Puts a row for each generation in the spool. It waits for the server only when the run has ended. */
export class WandbLogger implements Logger {
  private spool: Spool | undefined;
  private sender: Sender | undefined;
  /** The last value under each name, since not every generation has every metric. */
  private readonly latest: Record<string, unknown> = {};
  /** The sender may move the spool while a row is being added. */
  private writing: Promise<unknown> = Promise.resolve();

  constructor(private readonly setup: WandbSetup) {}

  async start(info: RunInfo): Promise<void> {
    const { client, folder, given, extraConfig, verbose } = this.setup;
    const { history } = info;
    const earlier = this.setup.earlier(info);
    const settings = Object.entries(withoutApiKeys({ ...info.config, ...extraConfig }));
    const config = settings.flatMap(([name, value]) => (value === undefined ? [] : [[name, { value }]]));
    const started = Date.now() / 1000;
    const run = {
      ...{ id: freshId(), project: DEFAULT_PROJECT, ...earlier?.run },
      ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)),
      // The official client takes a run without `_wandb.t` for one that never started.
      config: pythonJson(Object.fromEntries([...config, ['_wandb', { value: { t: {} } }]])),
      seed: info.config.seed as number,
      started,
    };
    const spool = new Spool(run, earlier?.rows ?? []);
    // The checkpoint has what the spool lacks, such as the generations from before `wb` was set.
    for (const record of history)
      await this.add(spool, record, started - history[history.length - 1].seconds + record.seconds);
    if (folder) await spool.keepIn(folder);
    this.spool = spool;

    // An id that is given with a checkpoint says that the server's rows are this run's, however many.
    const own = given.id !== undefined && history.length > 0 ? Infinity : spool.rows.length;
    this.sender =
      client &&
      new Sender(client, spool, {
        found: async (rows) => rows > own && this.branch(spool),
        connected: (link) => verbose && warn(`logging to ${link}`),
        failed: (reason, refused) =>
          warn(
            `W&B ${refused ? 'refuses the run' : 'is out of reach'} (${reason}). Training goes on, and its rows are kept`,
          ),
      });
  }

  async generation(record: GenerationRecord): Promise<void> {
    if (this.spool) await this.add(this.spool, record, Date.now() / 1000);
  }

  async end(result: RunSummary): Promise<void> {
    const { spool, sender } = this;
    if (!spool) return;
    const { patienceMs, verbose } = this.setup;
    const summary = pythonJson({ ...this.latest, ...result, _wandb: { runtime: this.latest._runtime ?? 0 } });
    let failure: string | undefined;
    try {
      await this.inTurn(() => spool.add({ exitCode: EXIT_CODES[result.stopReason], summary }));
    } finally {
      failure = await sender?.finish(
        Math.min(patienceMs, result.stopReason === 'aborted' ? ABORTED_PATIENCE_MS : Infinity),
      );
    }
    if (sender ? failure === undefined : !verbose) return;
    if (!spool.path) await spool.keepIn(SPOOL_FOLDER);
    const state = sender ? `W&B does not have all of the run (${failure})` : 'the run was logged offline';
    warn(`${state}. To send it: finch sync ${dirname(spool.path as string)}`);
  }

  /** W&B can't take a row back, so a generation that is trained again after a resume keeps its first one. */
  private async add(spool: Spool, record: GenerationRecord, time: number): Promise<void> {
    const values = valuesOf(record, time);
    Object.assign(this.latest, values);
    const row = { step: record.steps, row: pythonJson(values) };
    const last = spool.rows.at(-1)?.step ?? 0;
    if (row.step > last) return this.inTurn(() => spool.add(row));
    // Times always differ, so the scores stand for the row.
    const scores = `"fitness/mean":${values['fitness/mean']},`;
    if (!spool.rows.find(({ step }) => step === row.step)?.row.includes(scores)) {
      warnOnce(
        `the W&B run ${spool.run.id} keeps its rows up to step ${last}, though this run now differs from them. Resume into another runDir for a W&B run of its own`,
      );
    }
  }

  /** Rows that are not this run's must neither be overwritten nor stand for its own. */
  private async branch(spool: Spool): Promise<boolean> {
    const id = freshId();
    warn(`the W&B run ${spool.run.id} has rows from another run, so this one is logged as ${id}`);
    await this.inTurn(() => spool.rename(id));
    return true;
  }

  private inTurn(write: () => Promise<void>): Promise<void> {
    const done = this.writing.then(write);
    this.writing = done.catch(() => undefined);
    return done;
  }
}
