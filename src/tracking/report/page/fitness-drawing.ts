// Places and draws the members' dots in the fitness chart.
import uPlot from 'uplot';
import { color } from './dom.js';
import { type Family, KINDS, type TreeNode } from './family.js';
import { swarmOffsets } from './swarm.js';

/** With more members in view than this, the links between them would be a blur. */
const MAX_LINKED = 2500;
/** The share of a generation's width over which its dots may be spread. */
const SWARM_WIDTH = 0.7;
export const MEMBER_COLORS = 8;

/** A position in CSS pixels, from the top left corner of the area within the axes. */
type Point = [left: number, top: number];

export interface DotLayout {
  /** The members in view. */
  shown: TreeNode[];
  isCrowded: boolean;
  radius: number;
  positionOf(node: TreeNode): Point;
}

/** Without evolution there are no mutations to tell apart, so each member has a colour. */
const colorNameOf = (node: TreeNode, { evolved }: Family): string =>
  evolved ? node.kind : `member${node.slot % MEMBER_COLORS}`;

/** Dots that would cover each other lie side by side, with that of the elite's line in the middle. */
export function layOutDots(chart: uPlot, { nodes }: Family): DotLayout {
  const { bbox, scales } = chart;
  const rows = nodes.slice(Math.ceil(scales.x.min ?? 1) - 1, Math.floor(scales.x.max ?? 1));
  const shown = rows.flat();
  const isCrowded = shown.length > MAX_LINKED;
  const generationWidth = bbox.width / uPlot.pxRatio / rows.length;
  const radius = Math.min(4, Math.max(1.5, generationWidth / 4));
  const topOf = ({ fitness }: TreeNode): number =>
    fitness === null ? bbox.height / uPlot.pxRatio - 5 : chart.valToPos(fitness, 'y');
  const offsets = new Map<TreeNode, number>();
  for (const row of isCrowded ? [] : rows) {
    const ordered = row.toSorted((a, b) => Number(b.inEliteLine) - Number(a.inEliteLine));
    const spread = swarmOffsets(ordered.map(topOf), 2.5 * radius, SWARM_WIDTH * generationWidth);
    for (const [index, node] of ordered.entries()) offsets.set(node, spread[index]);
  }
  const positionOf = (node: TreeNode): Point => [
    chart.valToPos(node.generation, 'x') + (offsets.get(node) ?? 0),
    topOf(node),
  ];
  return { shown, isCrowded, radius, positionOf };
}

export function drawDots({ ctx, bbox }: uPlot, family: Family, layout: DotLayout): void {
  const { shown, isCrowded, radius, positionOf } = layout;
  const { evolved, line } = family;
  const link = (node: TreeNode, colorName: string, lineWidth: number): void => {
    if (!node.origin || node.fitness === null || node.origin.fitness === null) return;
    Object.assign(ctx, { strokeStyle: color(colorName), lineWidth });
    ctx.beginPath();
    ctx.moveTo(...positionOf(node.origin));
    ctx.lineTo(...positionOf(node));
    ctx.stroke();
  };
  const circle = (node: TreeNode, size: number): void => {
    ctx.beginPath();
    ctx.arc(...positionOf(node), size, 0, 2 * Math.PI);
  };
  const drawEliteLine = (): void => {
    for (const node of evolved ? line : []) link(node, 'ink', isCrowded ? 1 : 2);
  };

  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.translate(bbox.left, bbox.top);
  ctx.scale(uPlot.pxRatio, uPlot.pxRatio);
  ctx.setLineDash([]);
  Object.assign(ctx, { lineCap: 'round', textAlign: 'center', textBaseline: 'middle', font: '14px system-ui' });
  if (!isCrowded) {
    for (const node of shown) link(node, evolved ? 'link' : colorNameOf(node, family), evolved ? 1 : 1.5);
    drawEliteLine();
  }
  ctx.globalAlpha = isCrowded ? 0.45 : 1;
  // Setting a colour costs more than drawing a dot, so a crowded chart draws its dots grouped by kind of mutation.
  const ordered = isCrowded
    ? KINDS.toReversed().flatMap((kind) => shown.filter((node) => node.kind === kind))
    : shown.toSorted((a, b) => Number(a.inEliteLine) - Number(b.inEliteLine));
  let current = '';
  for (const node of ordered) {
    const colorName = node.fitness === null ? 'bad' : colorNameOf(node, family);
    if (colorName !== current) ctx.fillStyle = color(colorName);
    current = colorName;
    const [left, top] = positionOf(node);
    if (node.fitness === null) ctx.fillText('×', left, top);
    else if (isCrowded) ctx.fillRect(left - 0.75, top - 0.75, 1.5, 1.5);
    else {
      circle(node, radius);
      ctx.fill();
    }
  }
  ctx.globalAlpha = 1;
  if (isCrowded) drawEliteLine();
  for (const elite of line.slice(-1)) {
    Object.assign(ctx, { strokeStyle: color('elite'), lineWidth: 2 });
    circle(elite, radius + 2);
    ctx.stroke();
  }
  ctx.restore();
}
