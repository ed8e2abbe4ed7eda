import uPlot from 'uplot';
import type { PageData } from '../data.js';
import { spreadOf } from '../data.js';
import { color, el, key, section } from './dom.js';
import { type Family, KIND_NAMES, KINDS, type Life } from './family.js';
import { counted } from './format.js';
import { plot, unseen } from './plot.js';
import { showLife } from './tooltip.js';

/** With more members in view than this, the links between them would be a blur. */
const MAX_LINKED = 2500;
const MEMBER_COLORS = 8;

export function kindKeys({ lives }: Family): HTMLElement[] {
  const present = KINDS.filter((kind) => lives.some((row) => row.some((life) => life.kind === kind)));
  return present.map((kind) => key(`dot ${kind}`, KIND_NAMES[kind]));
}

/** Without evolution there are no mutations to tell apart, so each member has a colour. */
const paintOf = (life: Life, { evolved }: Family): string =>
  evolved ? life.kind : `member${life.slot % MEMBER_COLORS}`;

function drawMembers(chart: uPlot, family: Family): void {
  const { ctx, bbox, scales } = chart;
  const pixel = uPlot.pxRatio;
  const [first, last] = [Math.ceil(scales.x.min ?? 1), Math.floor(scales.x.max ?? 1)];
  const shown = family.lives.slice(first - 1, last).flat();
  const isCrowded = shown.length > MAX_LINKED;
  const x = (life: Life): number => chart.valToPos(life.generation, 'x', true);
  const y = ({ fitness }: Life): number =>
    fitness === null ? bbox.top + bbox.height - 5 * pixel : chart.valToPos(fitness, 'y', true);
  const link = (life: Life, paint: string, width: number): void => {
    if (!life.origin || life.fitness === null || life.origin.fitness === null) return;
    Object.assign(ctx, { strokeStyle: color(paint), lineWidth: width * pixel });
    ctx.beginPath();
    ctx.moveTo(x(life.origin), y(life.origin));
    ctx.lineTo(x(life), y(life));
    ctx.stroke();
  };
  const radius = pixel * Math.min(4, Math.max(1.5, bbox.width / pixel / (last - first + 1) / 4));

  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.setLineDash([]);
  Object.assign(ctx, {
    lineCap: 'round',
    textAlign: 'center',
    textBaseline: 'middle',
    font: `${14 * pixel}px system-ui`,
  });
  const linkLine = (): void => {
    for (const life of family.evolved ? family.line : []) link(life, 'ink', isCrowded ? 1 : 2);
  };
  if (!isCrowded) {
    for (const life of shown) link(life, family.evolved ? 'link' : paintOf(life, family), family.evolved ? 1 : 1.5);
    linkLine();
  }
  ctx.globalAlpha = isCrowded ? 0.45 : 1;
  // Setting a colour costs more than drawing a dot, so in a crowd the members of one kind go together.
  let current = '';
  for (const life of isCrowded
    ? KINDS.toReversed().flatMap((kind) => shown.filter((one) => one.kind === kind))
    : shown) {
    const paint = life.fitness === null ? 'bad' : paintOf(life, family);
    if (paint !== current) ctx.fillStyle = color(paint);
    current = paint;
    if (life.fitness === null) ctx.fillText('×', x(life), y(life));
    else if (isCrowded) ctx.fillRect(x(life) - 0.75 * pixel, y(life) - 0.75 * pixel, 1.5 * pixel, 1.5 * pixel);
    else {
      ctx.beginPath();
      ctx.arc(x(life), y(life), radius, 0, 2 * Math.PI);
      ctx.fill();
    }
  }
  ctx.globalAlpha = 1;
  if (isCrowded) linkLine();
  ctx.restore();
}

export function fitnessSection({ generations, settings: { target } }: PageData, family: Family): HTMLElement {
  const { lives, evolved } = family;
  const spreads = lives.map((row) => spreadOf(row.map(({ fitness }) => fitness)));
  const diverged = lives.flat().filter(({ fitness }) => fitness === null).length;
  const hasTarget = typeof target === 'number';
  const chart = plot({
    label: 'The fitness of each member, by generation',
    height: 300,
    series: [
      ...[0, 2].map((end) => ({ ...unseen, column: spreads.map((spread) => spread?.[end] ?? null) })),
      {
        ...unseen,
        column: lives.map(() => (hasTarget ? target : null)),
        stroke: () => color('muted'),
        width: 1,
        dash: [4, 4],
      },
      {
        column: generations.map(({ eliteFitness }) => eliteFitness),
        stroke: () => color('elite'),
        width: 2.5,
        paths: uPlot.paths.stepped?.({ align: 1 }),
        points: { show: lives.length === 1 },
      },
    ],
    draw: (drawn) => drawMembers(drawn, family),
    hover({ clientX, clientY }, index, value) {
      const floor = spreads[index]?.[0] ?? 0;
      const gap = ({ fitness }: Life): number =>
        fitness === null ? (value < floor ? 0 : Infinity) : Math.abs(fitness - value);
      const nearest = lives[index].reduce((best, life) => (gap(life) < gap(best) ? life : best));
      showLife(clientX, clientY, nearest, family);
    },
  });
  const members =
    lives[0].length > MEMBER_COLORS ? [] : lives[0].map(({ id, slot }) => key(`dot member${slot}`, `#${id}`));
  return section(
    'fitness',
    'Fitness by member',
    `Each dot is a member in one generation${evolved ? ', joined to the one that it came from' : ''}. Drag to zoom, and double-click to undo.`,
    chart,
    el(
      'div',
      'legend',
      ...(evolved ? kindKeys(family) : members),
      evolved && key('stroke ink', 'The elite’s line'),
      key('stroke elite', 'Best confirmed so far'),
      hasTarget && key('stroke dashed', 'Target'),
      diverged > 0 && key('cross', `Diverged: ${counted(diverged, 'member')}`),
    ),
  );
}
