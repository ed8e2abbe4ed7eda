// The base of all charts: generations on the x axis, and a shared cursor and zoom.
import uPlot from 'uplot';
import { color, el, keepDrawn } from './dom.js';
import { compact } from './format.js';
import { hideTip } from './tooltip.js';
import { view } from './view.js';

export type Column = (number | null)[];

interface PlotSettings {
  label: string;
  height: number;
  /** Each series has a value for every generation. */
  series: (uPlot.Series & { column: Column })[];
  bands?: uPlot.Band[];
  /** Whether the columns hold base-10 logarithms. */
  isLog?: boolean;
  fromZero?: boolean;
  /** Whether each value is drawn flat across the width of its generation. */
  isStepped?: boolean;
  draw?(plot: uPlot): void;
  /** Called with the index of the generation under the pointer, and the pointer's value on the y axis. */
  hover(event: MouseEvent, index: number, value: number): void;
}

const FONT = '11px system-ui, sans-serif';
const WHOLE_STEPS = [1, 10, 100, 1000, 10_000, 100_000].flatMap((unit) => [unit, 2 * unit, 5 * unit]);

/** A series that only widens the scale, or bounds a band. */
export const invisibleSeries: uPlot.Series = { width: 0, points: { show: false } };

function padded(low: number | null, high: number | null, fromZero = false): [number, number] {
  if (low === null || high === null) return [0, 1];
  const margin = 0.08 * (high - low || Math.abs(high) || 1);
  return [fromZero ? 0 : low - margin, high + margin];
}

export function plot({
  label,
  height,
  series,
  bands,
  isLog,
  fromZero,
  isStepped,
  draw,
  hover,
}: PlotSettings): HTMLElement {
  const container = el('div', 'plot');
  Object.assign(container, { role: 'img', ariaLabel: label }).style.height = `${height}px`;
  const { length } = series[0].column;
  const line = { stroke: () => color('grid'), width: 1 };
  const axis = { stroke: () => color('muted'), font: FONT, ticks: { show: false }, gap: 4 };
  const options = (width: number): uPlot.Options => ({
    width,
    height,
    bands,
    padding: [8, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, sync: { key: 'generation' } },
    series: [{}, ...series.map(({ column: _, ...rest }) => rest)],
    scales: {
      x: {
        time: false,
        range(_, from, to) {
          const first = Math.min(length, Math.max(1, Math.ceil(from)));
          return [first - 0.5, Math.max(first, Math.min(length, Math.floor(to))) + 0.5];
        },
      },
      y: { range: (_, low, high) => padded(low, high, fromZero) },
    },
    axes: [
      { ...axis, size: 22, incrs: WHOLE_STEPS, space: 40, grid: { show: false }, border: { show: true, ...line } },
      {
        ...axis,
        size: 54,
        space: 28,
        grid: line,
        values: (_, ticks) => ticks.map((tick) => compact(isLog ? Number((10 ** tick).toPrecision(2)) : tick)),
      },
    ],
    hooks: {
      draw: draw ? [draw] : [],
      setScale: [
        ({ scales: { x } }) => {
          const [from, to] = [x.min ?? 0, x.max ?? Infinity];
          view.zoom = from > 1 || to < length ? [from, to] : undefined;
        },
      ],
    },
  });

  let chart: uPlot | undefined;
  const { zoom } = view;
  keepDrawn(container, (width) => {
    if (chart) return chart.setSize({ width, height });
    const generations = Array.from({ length }, (_, index) => index + 1);
    const xs = isStepped ? generations.flatMap((x) => [x - 0.5, x + 0.499]) : generations;
    const columns = series.map(({ column }) => (isStepped ? column.flatMap((value) => [value, value]) : column));
    const made = new uPlot(options(width), [xs, ...columns], container);
    if (zoom) made.setScale('x', { min: zoom[0], max: zoom[1] });
    made.over.onmouseleave = hideTip;
    made.over.onmousemove = (event) => {
      const { left, top } = made.over.getBoundingClientRect();
      const generation = Math.min(length, Math.max(1, Math.round(made.posToVal(event.clientX - left, 'x'))));
      hover(event, generation - 1, made.posToVal(event.clientY - top, 'y'));
    };
    chart = made;
  });
  return container;
}
