import { kernels } from '../../engine/index.js';
import { DivergenceError } from '../member/state.js';
import type { Learner, MemberProgram } from './learner.js';

/** Averages named numbers. */
export class Means {
  private readonly totals = new Map<string, { sum: number; count: number }>();

  add(name: string, value: number): void {
    const total = this.totals.get(name);
    if (!total) this.totals.set(name, { sum: value, count: 1 });
    else {
      total.sum += value;
      total.count++;
    }
  }

  addAll(values: Readonly<Record<string, number>>): void {
    for (const name in values) this.add(name, values[name]);
  }

  get values(): Record<string, number> {
    return Object.fromEntries([...this.totals].map(([name, { sum, count }]) => [name, sum / count]));
  }
}

/** Copies the listed rows of a flat column into `to`, which they fill. */
export function gatherRows(from: Float32Array, rows: Int32Array, to: Float32Array): void {
  kernels().gatherRows(from, to.length / rows.length, 0, rows, 0, to);
}

/**
 * Returns a function that runs an update and writes its scalar outputs into `metrics`: at once on the CPU, and in
 * `sync` on a device. A call allocates nothing.
 */
export function updateRunner(learner: Learner, program: MemberProgram, metrics: Record<string, number>): () => void {
  const readOutputs = (): void => readMetrics(program, metrics);
  return () => {
    program.run();
    learner.onSync(readOutputs);
  };
}

function readMetrics(program: MemberProgram, metrics: Record<string, number>): void {
  for (const name in program.outputs) {
    if (name === 'priority') continue;
    const value = program.outputs[name][0];
    if (!Number.isFinite(value) && /loss$/i.test(name)) throw new DivergenceError(`its ${name} is ${value}`);
    metrics[name] = value;
  }
}
