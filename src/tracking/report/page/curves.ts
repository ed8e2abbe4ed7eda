// The small charts: hyperparameters, size, losses and throughput.
import { measureOf } from '../../../env/measures.js';
import { HP, type MinMedianMax, minMedianMax, type PageData, SIZE } from '../data.js';
import { color, el, legendEntry, section } from './dom.js';
import type { Family } from './family.js';
import { duration, short } from './format.js';
import { type Column, invisibleSeries, plot } from './plot.js';
import { zoomControls } from './zoom.js';

const HEIGHT = 140;
/** A hyperparameter or size gets a logarithmic scale if its values are positive and span more than this factor. */
const LOG_SPAN = 8;

export function figure(title: string, note: string, chart: HTMLElement): HTMLElement {
  return el('figure', '', el('figcaption', '', el('b', '', title), el('span', '', note)), chart);
}

/** A chart of the population's range and median, with the values of the elite's line drawn over them. */
function curve(title: string, stats: (MinMedianMax | undefined)[], line: Column, isAttribute: boolean): HTMLElement {
  const [lows, medians, highs] = [0, 1, 2].map((part) => stats.map((stat) => stat?.[part] ?? null));
  const [min, max] = [minMedianMax(lows)?.[0] ?? 0, minMedianMax(highs)?.[2] ?? 0];
  const isLog = isAttribute && min > 0 && max > LOG_SPAN * min;
  const scaled = (column: Column): Column => (isLog ? column.map((value) => value && Math.log10(value)) : column);
  const known = line.filter((value) => value !== null);
  const lineEnd = line.findLastIndex((value) => value !== null) + 1;
  const seriesOf = (column: Column, colorName: string, width: number) => ({
    column: scaled(column),
    width,
    spanGaps: true,
    stroke: () => color(colorName),
    points: {
      show: !isAttribute && width > 0 && column.length > 1 && column.filter((value) => value !== null).length === 1,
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
    inspect: ({ generation }) => ({
      title: `${title} in generation ${generation}`,
      rows: [
        [
          'elite’s line',
          lineEnd > 0 && generation > lineEnd ? `ends in generation ${lineEnd}` : short(line[generation - 1]),
        ],
        ['greatest', short(highs[generation - 1])],
        ['median', short(medians[generation - 1])],
        ['least', short(lows[generation - 1])],
      ],
    }),
  });
  const ends = [...new Set([known[0], known.at(-1)].map((value) => short(value)))].join(' → ');
  const note = lineEnd > 0 && lineEnd < line.length ? `${ends}, up to generation ${lineEnd}` : ends;
  return figure(isLog ? `${title} (log)` : title, note, chart);
}

const legend = (): HTMLElement =>
  el(
    'div',
    'legend',
    legendEntry('stroke accent', 'The elite’s line'),
    legendEntry('stroke none', 'Median'),
    legendEntry('area', 'All members'),
  );

function describeCaptions({ line, generations }: PageData): string {
  const end = line.at(-1)?.generation ?? generations.length;
  const ending =
    end < generations.length ? `, which ends with the elite in generation ${end} of ${generations.length}` : '';
  return `Captions give the first and last value of the elite’s line${ending}.`;
}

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
  const lead = `What the elite and its ancestors trained with. ${describeCaptions(data)}`;
  const title = 'Hyperparameters and network size';
  return section('schedule', title, lead, zoomControls(nodes.length), el('div', 'grid', ...charts), legend());
}

const metricNames = ({ generations }: PageData): string[] => [
  ...new Set(generations.flatMap(({ metrics }) => Object.keys(metrics))),
];

export function measuresSection(data: PageData): HTMLElement | undefined {
  const names = metricNames(data).filter(measureOf);
  const order = names.map(measureOf);
  names.sort((a, b) => order.indexOf(measureOf(a)) - order.indexOf(measureOf(b)));
  const lead = 'Means of the numbers in an episode’s last info: trainInfo in training, and evalInfo in scoring.';
  return chartsSection(data, names, 'measures', 'The environment’s measures', lead);
}

export function metricsSection(data: PageData): HTMLElement | undefined {
  const isLoss = (name: string): number => Number(/loss/i.test(name));
  const names = metricNames(data).filter((name) => !measureOf(name));
  names.sort((a, b) => isLoss(b) - isLoss(a));
  return chartsSection(
    data,
    names,
    'metrics',
    'Losses and other metrics',
    'Each is a member’s mean over one generation.',
  );
}

function chartsSection(
  data: PageData,
  names: string[],
  id: string,
  title: string,
  lead: string,
): HTMLElement | undefined {
  const { generations, line } = data;
  if (names.length === 0) return undefined;
  const constant: string[] = [];
  const charts = names.flatMap((name) => {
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
    id,
    title,
    `${lead} ${describeCaptions(data)}`,
    charts.length > 0 && zoomControls(generations.length),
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
      },
    ],
    inspect: ({ generation }) => ({
      title: `Generation ${generation}`,
      rows: [
        ['steps per second', short(rates[generation - 1])],
        ['took', duration(spans[generation - 1].seconds)],
        ['steps so far', short(generations[generation - 1].steps)],
      ],
    }),
  });
  const lead = 'Training steps of all members together, over the time of a generation, scoring included.';
  return section(
    'throughput',
    'Throughput',
    lead,
    zoomControls(generations.length),
    figure('Steps per second', `median ${short(minMedianMax(rates)?.[1])}`, chart),
  );
}
