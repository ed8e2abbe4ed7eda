import { sum } from '#src/core/statistics.js';
import { formatNumber, markdownTable } from '../report.js';
import type { Method } from './methods.js';
import { bootstrap, chanceOfImprovement, type Estimate, interquartileMean } from './statistics.js';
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

const returnOf = (results: readonly Result[]): number =>
  interquartileMean(results.map(({ finalReturn }) => finalReturn));

const scoringShare = (results: readonly Result[]): string =>
  `${Math.round((100 * sum(results.map((result) => result.evaluationSteps))) / sum(results.map(({ steps }) => steps)))}%`;

const secondsOf = (results: readonly Result[]): string =>
  formatNumber(Number((sum(results.map(({ seconds }) => seconds)) / results.length).toFixed(1)));

/** A statistic of two methods. A seed gives both the same first candidates, so seeds are resampled as pairs. */
function paired(ours: Result[], theirs: Result[], statistic: (ours: Result[], theirs: Result[]) => number): Estimate {
  const pick = (results: Result[], seeds: readonly number[]): Result[] => seeds.map((i) => results[i]);
  return bootstrap([...ours.keys()], (seeds) => statistic(pick(ours, seeds), pick(theirs, seeds)));
}

function thresholdTable({ task, rows }: Group): string {
  const [first] = rows;
  const lines = rows.map(({ method, results }) => [
    method.label,
    `${results.filter(({ solved }) => solved).length} of ${results.length}`,
    formatEstimate(bootstrap(results, (sample) => stepsOf(sample) / 1000)),
    method === first.method
      ? ''
      : formatEstimate(
          paired(results, first.results, (a, b) => stepsOf(a) / stepsOf(b)),
          '×',
        ),
    formatNumber(returnOf(results)).replace('-', '−'),
    scoringShare(results),
    secondsOf(results),
  ]);
  const against = `Against ${first.method.label.toLowerCase()}`;
  const header = ['Solved', 'Thousand steps', against, 'Final return', 'Scoring', 'Seconds'];
  return markdownTable([`${task.algorithm.name} on ${task.env}`, ...header], lines);
}

/** One line for each task: the first method's return, and how far it is above each other method's. */
function returnsTable(groups: readonly Group[]): string {
  const [first, ...others] = groups[0].rows.map(({ method }) => method.label);
  const lines = groups.map(({ task, rows: [ours, ...rest] }) => [
    `${task.algorithm.name} on ${task.env}`,
    task.budget / 1000,
    formatEstimate(bootstrap(ours.results, returnOf)),
    ...rest.map(({ results }) => formatEstimate(paired(ours.results, results, (a, b) => returnOf(a) - returnOf(b)))),
    scoringShare(ours.results),
    [ours, ...rest].map(({ results }) => secondsOf(results)).join(', '),
  ]);
  const leads = others.map((label) => `Lead over ${label.toLowerCase()}`);
  return markdownTable(['Task', 'Thousand steps', `${first}'s return`, ...leads, 'Scoring', 'Seconds'], lines);
}

/** The chance that a run of the first method beats one of each other, as a mean over the tasks (Agarwal et al., 2021). */
function pooledTable(groups: readonly Group[], scoreOf: (result: Result) => number): string {
  const [first, ...others] = groups[0].rows;
  const lines = others.map(({ method }, i) => {
    const chance = (seeds: readonly number[]): number => {
      const scores = (row: Group['rows'][number]): number[] => seeds.map((seed) => scoreOf(row.results[seed]));
      return sum(groups.map(({ rows }) => chanceOfImprovement(scores(rows[0]), scores(rows[i + 1])))) / groups.length;
    };
    return [method.label, formatEstimate(bootstrap([...first.results.keys()], chance))];
  });
  return markdownTable(['Pooled, against', `Chance that ${first.method.label.toLowerCase()} wins`], lines);
}

export function tables(groups: readonly Group[]): string {
  const parts =
    groups[0].task.threshold === undefined
      ? [returnsTable(groups), pooledTable(groups, ({ finalReturn }) => finalReturn)]
      : [...groups.map(thresholdTable), pooledTable(groups, ({ steps }) => -steps)];
  return parts.join('\n\n');
}

export function csv(groups: readonly Group[]): string {
  const columns = ['task', 'method', 'seed', 'solved', 'steps', 'evaluationSteps'] as const;
  const results = groups.flatMap(({ rows }) => rows.flatMap((row) => row.results));
  const lines = results.map((result) => [
    ...columns.map((name) => result[name]),
    result.finalReturn.toFixed(2),
    result.seconds.toFixed(1),
  ]);
  return [[...columns, 'finalReturn', 'seconds'], ...lines].map((cells) => `${cells.join(',')}\n`).join('');
}
