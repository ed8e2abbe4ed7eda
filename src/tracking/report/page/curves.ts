// The small charts: hyperparameters, size, losses and throughput.
import { HP, type PageData, SIZE, type Spread, spreadOf } from '../data.js';
import { color, el, key, section } from './dom.js';
import type { Family } from './family.js';
import { duration, short } from './format.js';
import { type Column, plot, unseen } from './plot.js';
import { showTip } from './tooltip.js';

const HEIGHT = 140;
/** Positive values that span more than this factor get a logarithmic scale, if they are hyperparameters. */
const LOG_SPAN = 8;

function figure(title: string, note: string, chart: HTMLElement): HTMLElement {
  return el('figure', '', el('figcaption', '', el('b', '', title), el('span', '', note)), chart);
}

/** The population's range and median, with the elite's line over them. */
function curve(title: string, spreads: (Spread | undefined)[], line: Column, isTrait: boolean): HTMLElement {
  const [lows, medians, highs] = [0, 1, 2].map((part) => spreads.map((spread) => spread?.[part] ?? null));
  const [least, most] = [spreadOf(lows)?.[0] ?? 0, spreadOf(highs)?.[2] ?? 0];
  const isLog = isTrait && least > 0 && most > LOG_SPAN * least;
  const scaled = (column: Column): Column => (isLog ? column.map((value) => value && Math.log10(value)) : column);
  const known = line.filter((value) => value !== null);
  const drawn = (column: Column, paint: string, width: number) => ({
    column: scaled(column),
    width,
    spanGaps: true,
    stroke: () => color(paint),
    points: {
      show: !isTrait && width > 0 && column.filter((value) => value !== null).length === 1,
      fill: () => color(paint),
    },
  });
  const chart = plot({
    label: `${title}, by generation`,
    height: HEIGHT,
    isLog,
    isLevel: isTrait,
    series: [drawn(highs, 'band', 0), drawn(lows, 'band', 0), drawn(medians, 'none', 1), drawn(line, 'accent', 2)],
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
    key('stroke accent', 'The elite’s line'),
    key('stroke none', 'Median'),
    key('area', 'All members'),
  );

function alongLine({ line, generations }: PageData, read: (step: number) => unknown): Column {
  const column: Column = generations.map(() => null);
  for (const [step, { generation }] of line.entries()) {
    const value = read(step);
    if (typeof value === 'number') column[generation - 1] = value;
  }
  return column;
}

export function scheduleSection(data: PageData, { lives, line, varying }: Family): HTMLElement {
  const charts = [...varying.filter((trait) => trait.startsWith(HP)), SIZE].flatMap((trait) => {
    const spreads = lives.map((row) => spreadOf(row.map(({ traits }) => traits[trait])));
    const title = trait === SIZE ? 'Parameters' : trait.slice(HP.length);
    return spreads.some(Boolean)
      ? curve(
          title,
          spreads,
          alongLine(data, (step) => line[step].traits[trait]),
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
      const spreads = generations.map(({ metrics }) => (Object.hasOwn(metrics, name) ? metrics[name] : undefined));
      const [least, , most] = spreadOf(spreads.flat()) as Spread;
      if (least < most)
        return curve(
          name,
          spreads,
          alongLine(data, (step) => line[step].metrics[name]),
          false,
        );
      constant.push(`${name} ${short(least)}`);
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
  const paint = (): string => color('accent');
  const chart = plot({
    label: 'Steps per second, by generation',
    height: HEIGHT,
    fromZero: true,
    series: [{ ...unseen, column: rates, stroke: paint, width: 2, points: { show: rates.length === 1, fill: paint } }],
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
    figure('Steps per second', `median ${short(spreadOf(rates)?.[1])}`, chart),
  );
}
