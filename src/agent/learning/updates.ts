import { copyRow } from '../../env/flat.js';
import { DivergenceError } from '../member/state.js';
import type { Learner, MemberProgram } from './learner.js';

const SHORT_ROW = 8;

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
  const count = rows.length;
  const width = (to.length / count) | 0;
  if (width > SHORT_ROW) {
    for (let i = 0; i < count; i++) copyRow(from, rows[i] * width, to, i * width, width);
    return;
  }
  for (let j = 0; j < width; j++) gatherElement(from, rows, to, width, j);
}

/** Copies element `j` of each listed row. For short rows, one long loop for each element beats a short one per row. */
function gatherElement(from: Float32Array, rows: Int32Array, to: Float32Array, width: number, j: number): void {
  for (let i = 0, at = j; i < rows.length; i++, at += width) to[at] = from[rows[i] * width + j];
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
