import uPlot from 'uplot';
import type { PageData } from '../data.js';
import { minMedianMax } from '../data.js';
import { color, el, legendEntry, section } from './dom.js';
import { type Family, KIND_NAMES, KINDS, type TreeNode } from './family.js';
import { counted } from './format.js';
import { invisibleSeries, plot } from './plot.js';
import { showNodeTip } from './tooltip.js';

/** With more members in view than this, the links between them would be a blur. */
const MAX_LINKED = 2500;
const MEMBER_COLORS = 8;

export function mutationLegend({ nodes }: Family): HTMLElement[] {
  const present = KINDS.filter((kind) => nodes.some((row) => row.some((node) => node.kind === kind)));
  return present.map((kind) => legendEntry(`dot ${kind}`, KIND_NAMES[kind]));
}

/** Without evolution there are no mutations to tell apart, so each member has a colour. */
const colorNameOf = (node: TreeNode, { evolved }: Family): string =>
  evolved ? node.kind : `member${node.slot % MEMBER_COLORS}`;

function drawMembers(chart: uPlot, family: Family): void {
  const { ctx, bbox, scales } = chart;
  const pixel = uPlot.pxRatio;
  const [first, last] = [Math.ceil(scales.x.min ?? 1), Math.floor(scales.x.max ?? 1)];
  const shown = family.nodes.slice(first - 1, last).flat();
  const isCrowded = shown.length > MAX_LINKED;
  const x = (node: TreeNode): number => chart.valToPos(node.generation, 'x', true);
  const y = ({ fitness }: TreeNode): number =>
    fitness === null ? bbox.top + bbox.height - 5 * pixel : chart.valToPos(fitness, 'y', true);
  const link = (node: TreeNode, colorName: string, width: number): void => {
    if (!node.origin || node.fitness === null || node.origin.fitness === null) return;
    Object.assign(ctx, { strokeStyle: color(colorName), lineWidth: width * pixel });
    ctx.beginPath();
    ctx.moveTo(x(node.origin), y(node.origin));
    ctx.lineTo(x(node), y(node));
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
  const drawEliteLine = (): void => {
    for (const node of family.evolved ? family.line : []) link(node, 'ink', isCrowded ? 1 : 2);
  };
  if (!isCrowded) {
    for (const node of shown) link(node, family.evolved ? 'link' : colorNameOf(node, family), family.evolved ? 1 : 1.5);
    drawEliteLine();
  }
  ctx.globalAlpha = isCrowded ? 0.45 : 1;
  // Setting a colour costs more than drawing a dot, so a crowded chart draws its dots grouped by kind of mutation.
  let current = '';
  for (const node of isCrowded
    ? KINDS.toReversed().flatMap((kind) => shown.filter((one) => one.kind === kind))
    : shown) {
    const colorName = node.fitness === null ? 'bad' : colorNameOf(node, family);
    if (colorName !== current) ctx.fillStyle = color(colorName);
    current = colorName;
    if (node.fitness === null) ctx.fillText('×', x(node), y(node));
    else if (isCrowded) ctx.fillRect(x(node) - 0.75 * pixel, y(node) - 0.75 * pixel, 1.5 * pixel, 1.5 * pixel);
    else {
      ctx.beginPath();
      ctx.arc(x(node), y(node), radius, 0, 2 * Math.PI);
      ctx.fill();
    }
  }
  ctx.globalAlpha = 1;
  if (isCrowded) drawEliteLine();
  ctx.restore();
}

export function fitnessSection({ generations, settings: { target } }: PageData, family: Family): HTMLElement {
  const { nodes, evolved } = family;
  const stats = nodes.map((row) => minMedianMax(row.map(({ fitness }) => fitness)));
  const diverged = nodes.flat().filter(({ fitness }) => fitness === null).length;
  const hasTarget = typeof target === 'number';
  const chart = plot({
    label: 'The fitness of each member, by generation',
    height: 300,
    series: [
      ...[0, 2].map((end) => ({ ...invisibleSeries, column: stats.map((stat) => stat?.[end] ?? null) })),
      {
        ...invisibleSeries,
        column: nodes.map(() => (hasTarget ? target : null)),
        stroke: () => color('muted'),
        width: 1,
        dash: [4, 4],
      },
      {
        column: generations.map(({ eliteFitness }) => eliteFitness),
        stroke: () => color('elite'),
        width: 2.5,
        paths: uPlot.paths.stepped?.({ align: 1 }),
        points: { show: nodes.length === 1 },
      },
    ],
    draw: (drawn) => drawMembers(drawn, family),
    hover({ clientX, clientY }, index, value) {
      const floor = stats[index]?.[0] ?? 0;
      const gap = ({ fitness }: TreeNode): number =>
        fitness === null ? (value < floor ? 0 : Infinity) : Math.abs(fitness - value);
      const nearest = nodes[index].reduce((best, node) => (gap(node) < gap(best) ? node : best));
      showNodeTip(clientX, clientY, nearest, family);
    },
  });
  const members =
    nodes[0].length > MEMBER_COLORS ? [] : nodes[0].map(({ id, slot }) => legendEntry(`dot member${slot}`, `#${id}`));
  return section(
    'fitness',
    'Fitness by member',
    `Each dot is a member in one generation${evolved ? ', joined to the one that it came from' : ''}. Drag to zoom, and double-click to undo.`,
    chart,
    el(
      'div',
      'legend',
      ...(evolved ? mutationLegend(family) : members),
      evolved && legendEntry('stroke ink', 'The elite’s line'),
      legendEntry('stroke elite', 'Best confirmed so far'),
      hasTarget && legendEntry('stroke dashed', 'Target'),
      diverged > 0 && legendEntry('cross', `Diverged: ${counted(diverged, 'member')}`),
    ),
  );
}
