// The changes of the environment's options: their marks on the fitness chart, and their table.
import uPlot from 'uplot';
import type { EnvChange, PageData } from '../data.js';
import { color, section, table } from './dom.js';
import { short } from './format.js';

type Generations = PageData['generations'];

const MIN_LABEL_WIDTH = 30;

function describe({ from, to }: EnvChange): string {
  return `${from === undefined ? '' : `${short(from)} → `}${to === undefined ? 'not set' : short(to)}`;
}

export const hasCurriculum = (generations: Generations): boolean => generations.some(({ envChanges }) => envChanges);

/** A tooltip's rows about the changes before a generation. */
export function changeRows(generations: Generations, generation: number): [string, string][] {
  return (generations[generation - 1].envChanges ?? []).map((change) => [`task: ${change.name}`, describe(change)]);
}

/** Draws a line before each generation whose options changed, with as much of the change as fits before the next. */
export function drawChanges(chart: uPlot, generations: Generations): void {
  const { ctx, bbox } = chart;
  const [width, height] = [bbox.width / uPlot.pxRatio, bbox.height / uPlot.pxRatio];
  const marks = generations
    .flatMap(({ envChanges }, index) => (envChanges ? { envChanges, left: chart.valToPos(index + 0.5, 'x') } : []))
    .filter(({ left }) => left >= 0 && left < width);
  ctx.save();
  ctx.translate(bbox.left, bbox.top);
  ctx.scale(uPlot.pxRatio, uPlot.pxRatio);
  ctx.setLineDash([2, 3]);
  Object.assign(ctx, { strokeStyle: color('good'), fillStyle: color('good'), lineWidth: 1 });
  Object.assign(ctx, { font: '11px system-ui', textAlign: 'left', textBaseline: 'top' });
  for (const [index, { envChanges, left }] of marks.entries()) {
    ctx.beginPath();
    ctx.moveTo(left, 0);
    ctx.lineTo(left, height);
    ctx.stroke();
    const room = (marks[index + 1]?.left ?? width) - left - 8;
    if (room < MIN_LABEL_WIDTH) continue;
    let label = envChanges.map(({ name, to }) => `${name} ${short(to)}`).join(', ');
    while (ctx.measureText(label).width > room) label = `${label.slice(0, -2)}…`;
    ctx.fillText(label, left + 4, 0);
  }
  ctx.restore();
}

export function curriculumSection({ generations }: PageData): HTMLElement | false {
  const rows = generations.flatMap(({ envChanges = [] }, index) =>
    envChanges.map((change) => [short(index + 1), change.name, describe(change)]),
  );
  const lead = 'When the environment’s options change, the elite is scored again, so its fitness can fall.';
  return (
    rows.length > 0 &&
    section('curriculum', 'Curriculum', lead, table(['From generation', 'Option', 'Value'], rows, [0, 1, 2]))
  );
}
