import { sum } from '#src/core/statistics.js';
import { formatNumber, markdownTable } from '../report.js';
import type { Method } from './methods.js';
import { bootstrap, type Estimate, interquartileMean } from './statistics.js';
import type { Task } from './tasks.js';
import type { Result } from './worker.js';

/** One task's results. Every row has the same seeds, in the same order. */
export interface Group {
  task: Task;
  rows: { method: Method; results: Result[] }[];
}

export function formatEstimate({ value, low, high }: Estimate, unit = ''): string {
  const [middle, from, to] = [value, low, high].map((number) => formatNumber(number).replace('-', '−'));
  return `${middle}${unit} (${from} to ${to})`;
}

export function stepsOf(results: readonly Result[]): number {
  return interquartileMean(results.map(({ steps }) => steps));
}

function table({ task, rows }: Group): string {
  const [first] = rows;
  const lines = rows.map(({ method, results }) => {
    // A seed gives both methods the same first candidates, so seeds are resampled as pairs.
    const ratio = (seeds: readonly number[]): number =>
      stepsOf(seeds.map((i) => results[i])) / stepsOf(seeds.map((i) => first.results[i]));
    const evaluation = sum(results.map((result) => result.evaluationSteps)) / sum(results.map(({ steps }) => steps));
    return [
      method.label,
      `${results.filter(({ solved }) => solved).length} of ${results.length}`,
      formatEstimate(bootstrap(results, (sample) => stepsOf(sample) / 1000)),
      method === first.method ? '' : formatEstimate(bootstrap([...results.keys()], ratio), '×'),
      formatEstimate(bootstrap(results, (sample) => interquartileMean(sample.map(({ finalReturn }) => finalReturn)))),
      `${Math.round(100 * evaluation)}%`,
    ];
  });
  const header = ['Solved', 'Thousand steps', `Against ${first.method.label.toLowerCase()}`, 'Final return', 'Scoring'];
  return markdownTable([`${task.algorithm.name} on ${task.env}`, ...header], lines);
}

export function tables(groups: readonly Group[]): string {
  return groups.map(table).join('\n\n');
}

export function csv(groups: readonly Group[]): string {
  const columns = ['task', 'method', 'seed', 'solved', 'steps', 'evaluationSteps'] as const;
  const results = groups.flatMap(({ rows }) => rows.flatMap((row) => row.results));
  const lines = results.map((result) => [...columns.map((name) => result[name]), result.finalReturn.toFixed(2)]);
  return [[...columns, 'finalReturn'], ...lines].map((cells) => `${cells.join(',')}\n`).join('');
}
