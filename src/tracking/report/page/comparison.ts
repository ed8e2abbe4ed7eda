// The page that compares runs. Runs that differ only by seed are one group, drawn as a band.
import { type Band, type ComparisonData, ELITE, MEDIAN, minMedianMax } from '../data.js';
import { figure } from './curves.js';
import { color, el, legendEntry, section, table } from './dom.js';
import { MEMBER_COLORS } from './fitness-drawing.js';
import { compact, counted, duration, listed, short } from './format.js';
import { STATUS } from './header.js';
import { invisibleSeries, plot } from './plot.js';
import { zoomControls } from './zoom.js';

/** A legend names at most this many of the settings in which the groups differ. */
const MAX_NAMED = 2;
const BAND_ALPHA = '2e';

const letterOf = (group: number): string => (group < 26 ? String.fromCharCode(65 + group) : String(group + 1));
const colorOf = (group: number): string => `member${group % MEMBER_COLORS}`;
/** Lines differ in more than colour, and the first groups to share a colour differ in their dashes. */
const dashOf = (group: number): number[] => [[], [7, 3], [2, 3]][group % 3];

function keyOf(group: number, text = ''): HTMLElement {
  return legendEntry(`stroke dash${group % 3} ${colorOf(group)}`, letterOf(group) + text);
}

function describe([low, median, high]: NonNullable<Band[number]>): string {
  return low === high ? short(median) : `${short(median)} (${short(low)} to ${short(high)})`;
}

function legend({ groups, differing }: ComparisonData): HTMLElement {
  const entries = groups.map(({ values, runs }, group) => {
    const named = differing.slice(0, MAX_NAMED).map((name, i) => `${name} ${short(values[i])}`);
    return keyOf(group, `: ${[...named, runs.length > 1 ? `${runs.length} seeds` : runs[0].name].join(', ')}`);
  });
  return el('div', 'legend', ...entries);
}

function chartOf({ stride }: ComparisonData, title: string, bands: Band[], height: number): HTMLElement {
  const columnOf = (band: Band, part: number) => band.map((stats) => stats?.[part] ?? null);
  return plot({
    label: `${title}, by steps`,
    height,
    stride,
    isStepped: true,
    series: bands.flatMap((band, group) => [
      { ...invisibleSeries, column: columnOf(band, 2), stroke: 'transparent' },
      { ...invisibleSeries, column: columnOf(band, 0), stroke: 'transparent' },
      {
        ...invisibleSeries,
        column: columnOf(band, 1),
        stroke: () => color(colorOf(group)),
        width: 2,
        dash: dashOf(group).map((length) => length * devicePixelRatio),
      },
    ]),
    bands: bands.map((_, group) => ({
      series: [3 * group + 1, 3 * group + 2],
      fill: () => color(colorOf(group)).trim() + BAND_ALPHA,
    })),
    inspect: ({ generation: point }) => ({
      title: `${title} after ${short(point * stride)} steps`,
      rows: bands.map((band, group) => {
        const stats = band[point - 1];
        return [letterOf(group), stats ? describe(stats) : '–'];
      }),
    }),
  });
}

function resultsSection({ groups }: ComparisonData): HTMLElement {
  const rows = groups.map(({ runs }, group) => {
    const [fitness, steps, seconds] = (['eliteFitness', 'steps', 'seconds'] as const).map((key) =>
      minMedianMax(runs.map((run) => run[key])),
    );
    return [
      keyOf(group),
      String(runs.length),
      fitness ? describe(fitness) : '–',
      compact(steps?.[1] ?? 0),
      duration(seconds?.[1] ?? 0),
    ];
  });
  const heads = ['Group', 'Runs', 'Elite fitness', 'Steps', 'Time'];
  return section('results', 'Results', 'Medians over the seeds, at the end of each run.', table(heads, rows, [0]));
}

function differencesSection({ groups, differing }: ComparisonData): HTMLElement {
  const rows = differing.map((name, i) => [name, ...groups.map(({ values }) => String(values[i] ?? '–'))]);
  const heads = ['Setting', ...groups.map((_, group) => letterOf(group))];
  const none =
    groups.length > 1 ? 'No recorded setting. Runs with the same seed are shown apart.' : 'Only the seed differs.';
  return section(
    'differences',
    'What differs',
    rows.length > 0 ? undefined : none,
    rows.length > 0 && table(heads, rows, [...heads.keys()]),
  );
}

function runsSection({ groups }: ComparisonData): HTMLElement {
  const rows = groups.flatMap(({ runs }, group) =>
    runs.map(({ name, seed, status, eliteFitness, generation, steps, seconds }) => [
      ...[keyOf(group), name, seed, short(eliteFitness), short(generation), compact(steps), duration(seconds)],
      STATUS[status],
    ]),
  );
  const heads = ['Group', 'Folder', 'Seed', 'Elite fitness', 'Generations', 'Steps', 'Time', 'Status'];
  return section('runs', 'Runs', undefined, table(heads, rows, [0, 1, 7]));
}

export function comparisonPage(data: ComparisonData): (HTMLElement | undefined)[] {
  const { groups, charts, stride } = data;
  const [elite, ...others] = charts;
  const [algos, envNames] = (['algo', 'envName'] as const).map((key) => [...new Set(groups.map((each) => each[key]))]);
  const title = `${listed(algos)} on ${listed(envNames)}`;
  document.title = `${title} · Finch`;
  const count = groups.flatMap(({ runs }) => runs).length;
  const caution = envNames.length > 1 ? ' The environments differ, so the fitnesses may not be comparable.' : '';
  const zoom = (): HTMLElement | undefined => zoomControls(elite.bands[0].length, stride);
  const figures = others.map(({ name, bands }) => {
    const caption = name === MEDIAN ? 'Fitness' : name;
    return figure(caption, '', chartOf(data, caption, bands, 140));
  });
  return [
    el(
      'header',
      '',
      el('h1', '', title),
      el('p', 'lead', `${counted(count, 'run')} in ${counted(groups.length, 'group')}.${caution}`),
    ),
    section(
      ELITE,
      'Elite fitness by steps',
      'A line is the median of runs that differ only by seed, and its band spans them all. A run that has ended keeps its last value. Point, tap or use the arrow keys for values.',
      zoom(),
      chartOf(data, 'Elite fitness', elite.bands, 300),
      legend(data),
    ),
    el('div', 'pair', resultsSection(data), differencesSection(data)),
    section(
      'metrics',
      'The median member',
      'A run’s value is the median over its members.',
      zoom(),
      el('div', 'grid', ...figures),
      legend(data),
    ),
    runsSection(data),
  ];
}
