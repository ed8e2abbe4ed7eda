// The small charts: hyperparameters, size, losses and throughput.
import { HP, type MinMedianMax, minMedianMax, type PageData, SIZE } from '../data.js';
import { color, el, legendEntry, section } from './dom.js';
import type { Family } from './family.js';
import { duration, short } from './format.js';
import { type Column, invisibleSeries, plot } from './plot.js';
import { showTip } from './tooltip.js';

const HEIGHT = 140;
/** A hyperparameter or size gets a logarithmic scale if its values are positive and span more than this factor. */
const LOG_SPAN = 8;

function figure(title: string, note: string, chart: HTMLElement): HTMLElement {
  return el('figure', '', el('figcaption', '', el('b', '', title), el('span', '', note)), chart);
}

/** A chart of the population's range and median, with the values of the elite's line drawn over them. */
function curve(title: string, stats: (MinMedianMax | undefined)[], line: Column, isAttribute: boolean): HTMLElement {
  const [lows, medians, highs] = [0, 1, 2].map((part) => stats.map((stat) => stat?.[part] ?? null));
  const [min, max] = [minMedianMax(lows)?.[0] ?? 0, minMedianMax(highs)?.[2] ?? 0];
  const isLog = isAttribute && min > 0 && max > LOG_SPAN * min;
  const scaled = (column: Column): Column => (isLog ? column.map((value) => value && Math.log10(value)) : column);
  const known = line.filter((value) => value !== null);
  const seriesOf = (column: Column, colorName: string, width: number) => ({
    column: scaled(column),
    width,
    spanGaps: true,
    stroke: () => color(colorName),
    points: {
      show: !isAttribute && width > 0 && column.filter((value) => value !== null).length === 1,
      fill: () => color(colorName),
    },
  });
  const chart = plot({
    label: `${title}, by generation`,
    height: HEIGHT,
    isLog,
    isStepped: isAttribute,
    series: [
      seriesOf(highs, 'band', 0),
      seriesOf(lows, 'band', 0),
      seriesOf(medians, 'none', 1),
      seriesOf(line, 'accent', 2),
    ],
    bands: [{ series: [1, 2], fill: () => color('band') }],
    hover: ({ clientX, clientY }, index) =>
      showTip(clientX, clientY, `${title} in generation ${index + 1}`, [
        ['elite’s line', short(line[index])],
        ['greatest', short(highs[index])],
        ['median', short(medians[index])],
        ['least', short(lows[index])],
      ]),
  });
  const ends = new Set([known[0], known.at(-1)].map((value) => short(value)));
  return figure(isLog ? `${title} (log)` : title, [...ends].join(' → '), chart);
}

const legend = (): HTMLElement =>
  el(
    'div',
    'legend',
    legendEntry('stroke accent', 'The elite’s line'),
    legendEntry('stroke none', 'Median'),
    legendEntry('area', 'All members'),
  );

function eliteLineColumn({ line, generations }: PageData, read: (step: number) => unknown): Column {
  const column: Column = generations.map(() => null);
  for (const [step, { generation }] of line.entries()) {
    const value = read(step);
    if (typeof value === 'number') column[generation - 1] = value;
  }
  return column;
}

export function scheduleSection(data: PageData, { nodes, line, varying }: Family): HTMLElement {
  const charts = [...varying.filter((attribute) => attribute.startsWith(HP)), SIZE].flatMap((attribute) => {
    const stats = nodes.map((row) => minMedianMax(row.map(({ attributes }) => attributes[attribute])));
    const title = attribute === SIZE ? 'Parameters' : attribute.slice(HP.length);
    return stats.some(Boolean)
      ? curve(
          title,
          stats,
          eliteLineColumn(data, (step) => line[step].attributes[attribute]),
          true,
        )
      : [];
  });
  const lead =
    'What the elite and its ancestors trained with, by generation. The line ends where the elite took the title.';
  return section('schedule', 'Hyperparameters and network size', lead, el('div', 'grid', ...charts), legend());
}

export function metricsSection(data: PageData): HTMLElement | undefined {
  const { generations, line } = data;
  const names = [...new Set(generations.flatMap(({ metrics }) => Object.keys(metrics)))];
  if (names.length === 0) return undefined;
  const isLoss = (name: string): number => Number(/loss/i.test(name));
  const constant: string[] = [];
  const charts = names
    .toSorted((a, b) => isLoss(b) - isLoss(a))
    .flatMap((name) => {
      const stats = generations.map(({ metrics }) => (Object.hasOwn(metrics, name) ? metrics[name] : undefined));
      const [min, , max] = minMedianMax(stats.flat()) as MinMedianMax;
      if (min < max)
        return curve(
          name,
          stats,
          eliteLineColumn(data, (step) => line[step].metrics[name]),
          false,
        );
      constant.push(`${name} ${short(min)}`);
      return [];
    });
  return section(
    'metrics',
    'Losses and other metrics',
    'Each is a member’s mean over one generation.',
    el('div', 'grid', ...charts),
    charts.length > 0 && legend(),
    constant.length > 0 && el('p', 'note', `Constant: ${constant.join(', ')}.`),
  );
}

export function throughputSection({ generations }: PageData): HTMLElement {
  const spans = generations.map(({ steps, seconds }, index) => ({
    steps: steps - (generations[index - 1]?.steps ?? 0),
    seconds: seconds - (generations[index - 1]?.seconds ?? 0),
  }));
  const rates = spans.map(({ steps, seconds }) => (seconds > 0 ? steps / seconds : null));
  const accent = (): string => color('accent');
  const chart = plot({
    label: 'Steps per second, by generation',
    height: HEIGHT,
    fromZero: true,
    series: [
      {
        ...invisibleSeries,
        column: rates,
        stroke: accent,
        width: 2,
        points: { show: rates.length === 1, fill: accent },
      },
    ],
    hover: ({ clientX, clientY }, index) =>
      showTip(clientX, clientY, `Generation ${index + 1}`, [
        ['steps per second', short(rates[index])],
        ['took', duration(spans[index].seconds)],
        ['steps so far', short(generations[index].steps)],
      ]),
  });
  const lead = 'Training steps of all members together, over the time of a generation, scoring included.';
  return section(
    'throughput',
    'Throughput',
    lead,
    figure('Steps per second', `median ${short(minMedianMax(rates)?.[1])}`, chart),
  );
}
