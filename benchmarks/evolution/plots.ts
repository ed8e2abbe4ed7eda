// The evolution benchmark's figures, as SVG: a panel for each task, two in a row.
import { bootstrap, interquartileMean } from './statistics.js';
import { type Group, stepsOf } from './tables.js';
import type { Result } from './worker.js';

/** Okabe and Ito's palette, whose colours colour-blind readers can tell apart. */
const COLOURS = ['#d55e00', '#000000', '#0072b2', '#999999', '#009e73', '#cc79a7', '#e69f00', '#56b4e9'];
const PANEL = { width: 460, height: 250, right: 24, top: 34, bottom: 210 };
const MIN_STEPS = 10_000;
const TICKS = { '10k': 1e4, '100k': 1e5, '1M': 1e6 };

function element(name: string, attributes: Record<string, string | number>, content = ''): string {
  const listed = Object.entries(attributes).map(
    ([key, value]) => ` ${key}="${typeof value === 'number' ? Number(value.toFixed(1)) : value}"`,
  );
  return `<${name}${listed.join('')}${content ? `>${content}</${name}>` : '/>'}`;
}

/** A panel's title and its logarithmic axis of steps, which ends at the budget. */
function panelAxes({ task }: Group, left: number): { parts: string[]; x(steps: number): number } {
  const x = (steps: number): number =>
    left + ((PANEL.width - PANEL.right - left) * Math.log(steps / MIN_STEPS)) / Math.log(task.budget / MIN_STEPS);
  const ticks = Object.entries({ ...TICKS, [`${task.budget / 1e6}M`]: task.budget }).flatMap(([label, steps]) => [
    element('line', { x1: x(steps), x2: x(steps), y1: PANEL.top, y2: PANEL.bottom, stroke: '#ddd' }),
    element('text', { x: x(steps), y: PANEL.bottom + 16, 'text-anchor': 'middle' }, label),
  ]);
  const title = element('text', { x: left, y: 22, 'font-weight': 'bold' }, `${task.algorithm.name} on ${task.env}`);
  return { parts: [title, ...ticks], x };
}

function figure(panels: string[][], caption: string, legend: string[] = []): string {
  const bottom = PANEL.height * Math.ceil(panels.length / 2);
  const size = { width: 2 * PANEL.width, height: bottom + (legend.length > 0 ? 40 : 16) };
  const placed = panels.map((parts, i) =>
    element(
      'g',
      { transform: `translate(${PANEL.width * (i % 2)} ${PANEL.height * Math.floor(i / 2)})` },
      parts.join('\n'),
    ),
  );
  const legendEntries = legend.map((label, i) =>
    element(
      'text',
      { x: PANEL.width * 0.245 * i + 20, y: bottom + 24 },
      `${element('tspan', { fill: COLOURS[i] }, '■')} ${label}`,
    ),
  );
  const parts = [
    element('title', {}, caption),
    element('rect', { ...size, fill: '#fff' }),
    ...placed,
    element('text', { x: PANEL.width, y: bottom, 'text-anchor': 'middle' }, caption),
    ...legendEntries,
  ];
  const style = { 'font-family': 'sans-serif', 'font-size': 12 };
  return `${element('svg', { xmlns: 'http://www.w3.org/2000/svg', ...size, ...style }, parts.join('\n'))}\n`;
}

export function plotSteps(groups: readonly Group[]): string {
  const left = 130;
  const panels = groups.map((group) => {
    const { parts, x } = panelAxes(group, left);
    for (const [i, { method, results }] of group.rows.entries()) {
      const y = PANEL.top + ((PANEL.bottom - PANEL.top) * (i + 0.5)) / group.rows.length;
      const { value, low, high } = bootstrap(results, stepsOf);
      const fill = COLOURS[i];
      parts.push(
        element('text', { x: left - 8, y: y + 4, 'text-anchor': 'end' }, method.label),
        element('rect', { x: x(low), y: y - 7, width: x(high) - x(low), height: 14, fill, opacity: 0.3 }),
        ...results.map(({ steps }) => element('circle', { cx: x(steps), cy: y, r: 2, fill })),
        element('rect', { x: x(value) - 1.5, y: y - 9, width: 3, height: 18, fill }),
      );
    }
    return parts;
  });
  return figure(
    panels,
    'Steps to the threshold: each seed, the interquartile mean and its 95% interval. Unsolved runs stand at the budget.',
  );
}

/** The elite's best fitness within `steps`. Before a run's first score, it is `floor`. */
function fitnessAt({ curve }: Result, steps: number, floor: number): number {
  return curve.findLast(([at]) => at <= steps)?.[1] ?? floor;
}

export function plotCurves(groups: readonly Group[]): string {
  const left = 60;
  const points = 80;
  const panels = groups.map((group) => {
    const { threshold = 0, budget } = group.task;
    const { parts, x } = panelAxes(group, left);
    const floor = Math.min(
      ...group.rows.flatMap(({ results }) => results.map(({ curve }) => curve[0]?.[1] ?? threshold)),
    );
    // A run ends at the threshold, so how far past it the run got says nothing.
    const y = (fitness: number): number =>
      PANEL.top + ((PANEL.bottom - PANEL.top) * Math.max(0, threshold - fitness)) / (threshold - floor || 1);
    for (const fitness of [floor, (floor + threshold) / 2, threshold])
      parts.push(element('text', { x: left - 8, y: y(fitness) + 4, 'text-anchor': 'end' }, fitness.toFixed(0)));
    const lines = group.rows.map(({ results }, i) => {
      const path = Array.from({ length: points + 1 }, (_, point) => {
        const steps = MIN_STEPS * (budget / MIN_STEPS) ** (point / points);
        const fitness = interquartileMean(
          results.map((result) => Math.min(threshold, fitnessAt(result, steps, floor))),
        );
        return `${x(steps).toFixed(0)},${y(fitness).toFixed(0)}`;
      });
      return element('polyline', {
        points: path.join(' '),
        fill: 'none',
        stroke: COLOURS[i],
        'stroke-width': i ? 1.5 : 3,
      });
    });
    return [...parts, ...lines.reverse()];
  });
  const labels = groups[0].rows.map(({ method }) => method.label);
  return figure(
    panels,
    'The elite’s best fitness, up to the threshold, by the steps of all members: interquartile mean of the seeds.',
    labels,
  );
}
