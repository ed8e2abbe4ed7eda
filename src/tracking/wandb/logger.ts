import { randomBytes } from 'node:crypto';
import { dirname } from 'node:path';
import { withoutApiKeys } from '../../core/secrets.js';
import { warn, warnOnce } from '../../core/warn.js';
import type { GenerationRecord } from '../../evolution/strategy.js';
import { SPOOL_FOLDER } from '../../storage/run-folder.js';
import type { Logger, RunInfo, RunSummary } from '../../training/loop/logger.js';
import { pythonJson } from '../json.js';
import { seriesOf } from '../series.js';
import type { WandbClient } from './client.js';
import { Sender } from './sender.js';
import { type RunDescription, Spool } from './spool.js';

const DEFAULT_PROJECT = 'finch';
/** An aborted run waits less for the server, because the user is waiting for it to exit. */
const ABORTED_TIMEOUT_MS = 2000;
/** W&B shows these two as killed and failed. A run that reached one of its limits has the code 0, for finished. */
const EXIT_CODES: Partial<Record<RunSummary['stopReason'], number>> = { aborted: 255, error: 1 };

interface WandbLoggerOptions {
  /** Undefined in offline mode. */
  client: WandbClient | undefined;
  /** The spool's folder. Without one the spool stays in memory, unless the run ends with rows unsent. */
  folder: string | undefined;
  /** The parts of the run's description that options and environment variables set. */
  given: Partial<Omit<RunDescription, 'config' | 'seed' | 'started'>>;
  extraConfig: Record<string, unknown> | undefined;
  /** The spool of the run that this one continues, if any. */
  findResumedSpool(run: RunInfo): Spool | undefined;
  finishTimeoutMs: number;
  verbose: boolean;
}

const randomId = (): string => randomBytes(6).toString('hex');

function valuesOf(record: GenerationRecord, time: number): Record<string, unknown> {
  return { ...seriesOf(record), _step: record.steps, _runtime: record.seconds, _timestamp: time };
}

/** Adds a row to the spool for each generation, and waits for the server only when the run has ended. */
export class WandbLogger implements Logger {
  private spool: Spool | undefined;
  private sender: Sender | undefined;
  /** The last value under each name, since not every generation has every metric. */
  private readonly latest: Record<string, unknown> = {};
  /**
   * The last queued write. Writes are serialized because the sender may rename the spool while a row is being added.
   */
  private writing: Promise<unknown> = Promise.resolve();

  constructor(private readonly options: WandbLoggerOptions) {}

  async start(info: RunInfo): Promise<void> {
    const { client, folder, given, extraConfig, verbose } = this.options;
    const { history } = info;
    const resumed = this.options.findResumedSpool(info);
    const settings = Object.entries(withoutApiKeys({ ...info.config, ...extraConfig }));
    const config = settings.flatMap(([name, value]) => (value === undefined ? [] : [[name, { value }]]));
    const started = Date.now() / 1000;
    const run = {
      ...{ id: randomId(), project: DEFAULT_PROJECT, ...resumed?.run },
      ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)),
      // The official client takes a run without `_wandb.t` for one that never started.
      config: pythonJson(Object.fromEntries([...config, ['_wandb', { value: { t: {} } }]])),
      seed: info.config.seed as number,
      started,
    };
    const spool = new Spool(run, resumed?.rows ?? []);
    // Fill in from the checkpoint any rows that the spool lacks, such as generations from before `wb` was set.
    for (const record of history)
      await this.add(spool, record, started - history[history.length - 1].seconds + record.seconds);
    if (folder) await spool.saveTo(folder);
    this.spool = spool;

    // Resuming with an explicit id claims all of the server's rows under that id, however many there are.
    const maxOwnRows = given.id !== undefined && history.length > 0 ? Infinity : spool.rows.length;
    this.sender =
      client &&
      new Sender(client, spool, {
        onRunFound: async (rows) => rows > maxOwnRows && this.switchToNewRun(spool),
        onConnected: (link) => verbose && warn(`logging to ${link}`),
        onFailure: (reason, refused) =>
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
    const { finishTimeoutMs, verbose } = this.options;
    const summary = pythonJson({ ...this.latest, ...result, _wandb: { runtime: this.latest._runtime ?? 0 } });
    let failure: string | undefined;
    try {
      await this.enqueueWrite(() => spool.add({ exitCode: EXIT_CODES[result.stopReason] ?? 0, summary }));
    } finally {
      failure = await sender?.finish(
        Math.min(finishTimeoutMs, result.stopReason === 'aborted' ? ABORTED_TIMEOUT_MS : Infinity),
      );
    }
    if (sender ? failure === undefined : !verbose) return;
    if (!spool.path) await spool.saveTo(SPOOL_FOLDER);
    const state = sender ? `W&B does not have all of the run (${failure})` : 'the run was logged offline';
    warn(`${state}. To send it: finch sync ${dirname(spool.path as string)}`);
  }

  /** W&B can't retract a row, so a generation that is trained again after a resume keeps its first row. */
  private async add(spool: Spool, record: GenerationRecord, time: number): Promise<void> {
    const values = valuesOf(record, time);
    Object.assign(this.latest, values);
    const row = { step: record.steps, row: pythonJson(values) };
    const last = spool.rows.at(-1)?.step ?? 0;
    if (row.step > last) return this.enqueueWrite(() => spool.add(row));
    // Timestamps always differ, so the two rows are compared by their mean fitness.
    const scores = `"fitness/mean":${values['fitness/mean']},`;
    if (!spool.rows.find(({ step }) => step === row.step)?.row.includes(scores)) {
      warnOnce(
        `the W&B run ${spool.run.id} keeps its rows up to step ${last}, though this run now differs from them. Resume into another runDir for a W&B run of its own`,
      );
    }
  }

  /**
   * Moves to a new run id, so that another run's rows on the server are neither overwritten nor taken for this run's.
   */
  private async switchToNewRun(spool: Spool): Promise<boolean> {
    const id = randomId();
    warn(`the W&B run ${spool.run.id} has rows from another run, so this one is logged as ${id}`);
    await this.enqueueWrite(() => spool.rename(id));
    return true;
  }

  private enqueueWrite(write: () => Promise<void>): Promise<void> {
    const done = this.writing.then(write);
    this.writing = done.catch(() => undefined);
    return done;
  }
}
