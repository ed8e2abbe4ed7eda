import { once } from 'node:events';
import { stat } from 'node:fs/promises';
import { Worker } from 'node:worker_threads';
import type { Row } from './text/columns.js';

export type TableFormat = 'parquet' | 'arrow';

/** The time limit for decoding a file is far more than a valid one needs, even on a busy machine. */
const BASE_SECONDS = 20;
const SECONDS_PER_MEGABYTE = 10;

/**
 * Reads Parquet or Arrow files on a thread that can be stopped, since damaged bytes can send either decoder into a
 * loop.
 */
export class TableReader {
  private readonly worker: Worker;

  /** With `keepBytes`, a Parquet column of bytes that is not marked as text stays bytes. */
  constructor(
    format: TableFormat,
    private readonly signal?: AbortSignal,
    keepBytes = false,
  ) {
    // Some of the parent's flags, such as --input-type, would keep the thread from starting.
    this.worker = new Worker(new URL('./table-worker.js', import.meta.url), {
      workerData: { format, keepBytes },
      execArgv: [],
    });
    // A read in progress reports the worker's error. Between reads, an error with no listener would end the process.
    this.worker.on('error', () => undefined);
  }

  async read(path: string): Promise<Row[]> {
    const seconds = Math.ceil(BASE_SECONDS + (SECONDS_PER_MEGABYTE * (await stat(path)).size) / 1e6);
    const stop = new AbortController();
    const abort = (): void => stop.abort();
    const timer = setTimeout(abort, 1000 * seconds);
    this.signal?.addEventListener('abort', abort);
    try {
      this.signal?.throwIfAborted();
      this.worker.postMessage(path);
      const [answer] = (await once(this.worker, 'message', { signal: stop.signal })) as [Row[] | string];
      if (typeof answer === 'string') throw new Error(answer);
      return answer;
    } catch (cause) {
      throw stop.signal.aborted ? new Error(`decoding it did not end in ${seconds} s`) : cause;
    } finally {
      clearTimeout(timer);
      this.signal?.removeEventListener('abort', abort);
    }
  }

  async close(): Promise<void> {
    await this.worker.terminate();
  }
}
