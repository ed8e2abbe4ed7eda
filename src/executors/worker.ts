import { type MessagePort, workerData } from 'node:worker_threads';
import { redirectWarnings } from '../core/warn.js';
import type { JobRunner } from './executor.js';

export interface WorkerSetup {
  finchRunner: string;
  data: unknown;
}

export interface Reply<Result> {
  result: Result;
  warnings: string[];
}

const setup: WorkerSetup = workerData;
const warnings: string[] = [];
redirectWarnings((message) => warnings.push(message));

const { openRunner } = await import(setup.finchRunner);
const runner: JobRunner<unknown, unknown> = openRunner(setup.data);

export default async function run({ job, port }: { job: unknown; port?: MessagePort }): Promise<Reply<unknown>> {
  return { result: await runner.run(job, port), warnings: warnings.splice(0) };
}

export async function close(): Promise<Reply<void>> {
  return { result: await runner.close(), warnings: warnings.splice(0) };
}
