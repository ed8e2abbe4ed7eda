import { gflopsPerCore } from './arithmetic.js';
import type { Machine } from './machine.js';
import { type Row, UNITS } from './rows.js';

export interface Summary {
  median: number;
  min: number;
  max: number;
  samples: number[];
}

export interface Result {
  row: Row;
  finch: Summary;
  peer: Summary;
  /** How many times as fast as the peer Finch is, by the medians. */
  ratio: number;
}

export function compare(row: Row, finchSamples: number[], peerSamples: number[]): Result {
  const finch = summarize(finchSamples);
  const peer = summarize(peerSamples);
  const ratio = UNITS[row.unit] ? finch.median / peer.median : peer.median / finch.median;
  return { row, finch, peer, ratio };
}

export function summarize(samples: number[]): Summary {
  const sorted = samples.toSorted((a, b) => a - b);
  const last = sorted.length - 1;
  const median = (sorted[Math.floor(last / 2)] + sorted[Math.ceil(last / 2)]) / 2;
  return { median, min: sorted[0], max: sorted[last], samples };
}

export function formatNumber(value: number): string {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
}

export function markdownTable(header: readonly string[], lines: readonly (string | number)[][]): string {
  return [header, header.map(() => '---'), ...lines].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

/** Empty where the peak is unknown, or where a row's operations can't be counted beforehand. */
function shareOfPeak(gflops: number, { peak }: Machine): string {
  return peak && gflops ? `${Math.round((100 * gflops) / peak)}%` : '';
}

/** The results as a Markdown table, followed by what they were measured on. */
export function markdown(results: Result[], machine: Machine, rounds: number): string {
  const spread = ({ median, min, max }: Summary) =>
    `${formatNumber(median)} (${formatNumber(min)}–${formatNumber(max)})`;
  const header = ['Work', 'Cores', 'Unit', 'Finch', 'Of peak', 'Peer', 'Its result', 'Ratio'];
  const lines = results.map(({ row, finch, peer, ratio }) => [
    row.work,
    row.cores,
    row.unit,
    spread(finch),
    shareOfPeak(gflopsPerCore(row, finch.median), machine),
    row.peer.label,
    spread(peer),
    `${formatNumber(ratio)}×`,
  ]);
  const pinning = machine.pinnable
    ? 'Both sides of a row are pinned to the same cores.'
    : 'Not pinned, as taskset is missing: only thread counts are limited, so a side may use more cores than its row says.';
  const versions = Object.entries(machine.versions).map(([name, version]) => `${name} ${version}`);
  return [
    markdownTable(header, lines),
    '',
    `Median (min–max) of ${rounds} ${rounds === 1 ? 'round' : 'rounds'}. A ratio above 1 means that Finch is faster.`,
    `${machine.cpu}, ${machine.cores} cores, ${machine.system}. ${pinning}`,
    ...(machine.peak ? [`A core's peak is ${formatNumber(machine.peak)} GFLOP/s.`] : []),
    ...(machine.gpu ? [`Finch runs on ${machine.gpu}.`] : []),
    `${versions.join(', ')}.`,
  ].join('\n');
}
