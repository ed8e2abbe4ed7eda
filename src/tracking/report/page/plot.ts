// The base of all charts: generations on the x axis, and a shared cursor and zoom.
import uPlot from 'uplot';
import { color, el, keepDrawn } from './dom.js';
import { compact } from './format.js';
import { handleKeys } from './plot-keys.js';
import { handlePointers } from './plot-pointer.js';
import { clamp } from './range.js';
import { showTip, type TipContent } from './tooltip.js';
import { onCursor, onZoom, setCursor, visibleRange } from './zoom.js';

export type Column = (number | null)[];

/** What the reader asks about. Positions are in pixels from the top left corner of the area within the axes. */
export interface Target {
  generation: number;
  pointer?: [left: number, top: number];
  /** The key's step among the generation's members: -1 for up, 1 for down, or 0. */
  step?: number;
}

export interface Inspection extends TipContent {
  /** The generation described, if it is not the one asked about. */
  generation?: number;
  /** The position of the dot described, which is then circled. */
  point?: [left: number, top: number];
}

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
  /** If set, the x axis shows steps, and this many of them take the place of a generation. */
  stride?: number;
  draw?(plot: uPlot): void;
  inspect(target: Target): Inspection;
}

const FONT = '11px system-ui, sans-serif';
/** A generation ends just short of where the next one starts, because uPlot needs distinct x values. */
const STEP_END = 0.499;
const WHOLE_STEPS = [1, 10, 100, 1000, 10_000, 100_000].flatMap((unit) => [unit, 2 * unit, 5 * unit]);

/** A series that only widens the scale, or bounds a band. */
export const invisibleSeries: uPlot.Series = { width: 0, points: { show: false } };

function padded(low: number | null, high: number | null, fromZero = false): [number, number] {
  if (low === null || high === null) return [0, 1];
  const margin = 0.08 * (high - low || Math.abs(high) || 1);
  return [fromZero ? 0 : low - margin, high + margin];
}

/** Gives a drawn chart its cursor and tooltip, and hands it the pointers and the keys. */
function makeInteractive(chart: uPlot, container: HTMLElement, count: number, inspect: PlotSettings['inspect']): void {
  const { over } = chart;
  const [cursor, marker] = ['cursor', 'marker'].map((name) =>
    over.appendChild(Object.assign(el('div', name), { hidden: true })),
  );
  const onHide = (): void => {
    marker.hidden = true;
    setCursor(undefined);
  };
  const show = (target: Target): void => {
    const { generation = target.generation, point, ...content } = inspect(target);
    const [left, top] = point ?? target.pointer ?? [chart.valToPos(generation, 'x'), over.clientHeight];
    const locate = (): [number, number] => {
      const { x, y } = over.getBoundingClientRect();
      return [x + left, y + top];
    };
    showTip({ owner: over, locate, onHide }, content);
    setCursor(generation);
    marker.hidden = !point;
    Object.assign(marker.style, { left: `${left}px`, top: `${top}px` });
  };
  onCursor((generation) => {
    cursor.hidden = generation === undefined;
    if (generation !== undefined) cursor.style.left = `${chart.valToPos(generation, 'x')}px`;
  });
  handlePointers(over, count, (left, top) =>
    show({ generation: clamp(Math.round(chart.posToVal(left, 'x')), visibleRange(count)), pointer: [left, top] }),
  );
  // uPlot applies a new zoom in a microtask, and a key may both move the zoom and ask for a position.
  handleKeys(container, count, (generation, step) => queueMicrotask(() => show({ generation, step })));
}

export function plot({
  label,
  height,
  series,
  bands,
  isLog,
  fromZero,
  isStepped,
  stride,
  draw,
  inspect,
}: PlotSettings): HTMLElement {
  const container = el('div', 'plot');
  const ariaLabel = `${label}. Arrow keys show values, plus and minus zoom, and 0 shows all ${stride ? 'steps' : 'generations'}.`;
  Object.assign(container, { tabIndex: 0, role: 'group', ariaLabel }).style.height = `${height}px`;
  const { length } = series[0].column;
  const xRange = (): [number, number] => {
    const [first, last] = visibleRange(length);
    return [first - 0.5, last + STEP_END];
  };
  const line = { stroke: () => color('grid'), width: 1 };
  const axis = { stroke: () => color('muted'), font: FONT, ticks: { show: false }, gap: 4 };
  const options = (width: number): uPlot.Options => ({
    width,
    height,
    bands,
    padding: [8, 16, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    select: { show: false, left: 0, top: 0, width: 0, height: 0 },
    series: [{}, ...series.map(({ column: _, ...rest }) => rest)],
    scales: {
      x: { time: false, range: xRange },
      y: { range: (_, low, high) => padded(low, high, fromZero) },
    },
    axes: [
      {
        ...axis,
        size: 22,
        incrs: WHOLE_STEPS,
        space: 40,
        grid: { show: false },
        border: { show: true, ...line },
        ...(stride && { space: 50, values: (_, ticks) => ticks.map((tick) => compact(tick * stride)) }),
      },
      {
        ...axis,
        size: 54,
        space: 28,
        grid: line,
        values: (_, ticks) => ticks.map((tick) => compact(isLog ? Number((10 ** tick).toPrecision(2)) : tick)),
      },
    ],
    hooks: { draw: draw ? [draw] : [] },
  });

  let chart: uPlot | undefined;
  onZoom(() => {
    const [min, max] = xRange();
    chart?.setScale('x', { min, max });
  });
  // A line through a single point has no length, so a run's only generation is drawn as a step.
  const hasSteps = isStepped || length === 1;
  keepDrawn(container, (width) => {
    if (chart) return chart.setSize({ width, height });
    const generations = Array.from({ length }, (_, index) => index + 1);
    const xs = hasSteps ? generations.flatMap((x) => [x - 0.5, x + STEP_END]) : generations;
    const columns = series.map(({ column }) => (hasSteps ? column.flatMap((value) => [value, value]) : column));
    chart = new uPlot(options(width), [xs, ...columns], container);
    makeInteractive(chart, container, length, inspect);
  });
  return container;
}
