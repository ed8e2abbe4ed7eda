import { color } from './dom.js';
import { type Family, mutationLabel, type TreeNode } from './family.js';
import { compact } from './format.js';

/** The height of the axis of generation numbers above the tree, in pixels. */
export const AXIS_HEIGHT = 26;
/** The smallest cell in which a member's id, fitness and mutation are written out. */
export const LABELLED = { columnWidth: 96, rowHeight: 50 };
/** The mean width of a character in a label, in pixels. */
const CHARACTER_WIDTH = 5.5;
/** In columns narrower than this, branches that soon died out are not drawn. */
const MIN_DETAILED = 6;

export interface TreeLayout {
  columnWidth: number;
  rowHeight: number;
  /** For each generation, its nodes from top to bottom. */
  columns: TreeNode[][];
  rowOf: Map<TreeNode, number>;
}

/** Sorts each generation by its origins' rows, so that no two links cross. The elite's line runs along the top. */
export function arrange({ nodes }: Family): Pick<TreeLayout, 'columns' | 'rowOf'> {
  const rowOf = new Map<TreeNode, number>();
  const originRow = ({ origin }: TreeNode): number => (origin && rowOf.get(origin)) ?? nodes[0].length;
  const columns = nodes.map((members) => {
    const sorted = members.toSorted(
      (a, b) =>
        originRow(a) - originRow(b) ||
        Number(b.inEliteLine) - Number(a.inEliteLine) ||
        b.survivesUntil - a.survivesUntil,
    );
    for (const [index, node] of sorted.entries()) rowOf.set(node, index);
    return sorted;
  });
  return { columns, rowOf };
}

export function positionOf(node: TreeNode, { columnWidth, rowHeight, rowOf }: TreeLayout): [x: number, y: number] {
  return [(node.generation - 0.5) * columnWidth, AXIS_HEIGHT + ((rowOf.get(node) ?? 0) + 0.5) * rowHeight];
}

function scoreOf(fitness: number | null): string {
  if (fitness === null) return '×';
  return compact(fitness);
}

/** Draws the part of the tree that starts `left` pixels into it. */
export function drawTree(
  ctx: CanvasRenderingContext2D,
  layout: TreeLayout,
  {
    left,
    width,
    elite,
    selected,
  }: { left: number; width: number; elite: TreeNode | undefined; selected: TreeNode | undefined },
): void {
  const { columnWidth, rowHeight, columns } = layout;
  const first = Math.max(0, Math.floor(left / columnWidth) - 1);
  const visible = columns.slice(first, Math.ceil((left + width) / columnWidth) + 1);
  const isDetailed = columnWidth >= MIN_DETAILED;
  const radius = Math.max(1.5, Math.min(6, rowHeight / 3, columnWidth / 3.5));
  const survivesToEnd = (node: TreeNode): boolean => node.survivesUntil === columns.length;
  const isAlive = (node: TreeNode): boolean => survivesToEnd(node) || node.inEliteLine;
  const shown = visible.flatMap((members) =>
    members.filter(
      (node) => isDetailed || isAlive(node) || (node.survivesUntil - node.generation) * columnWidth >= MIN_DETAILED,
    ),
  );
  const text = (content: string, x: number, y: number, colorName: string, maxWidth?: number): void => {
    Object.assign(ctx, { fillStyle: color(colorName), strokeStyle: color('card'), lineWidth: 3 });
    ctx.strokeText(content, x, y, maxWidth);
    ctx.fillText(content, x, y, maxWidth);
  };
  const isLabelled = columnWidth >= LABELLED.columnWidth && rowHeight >= LABELLED.rowHeight;
  /** Traces a node's shape: a dot, or a box for the id and the fitness where there is room. */
  const outline = (node: TreeNode, margin = 0): void => {
    const [x, y] = positionOf(node, layout);
    const [halfWidth, halfHeight] = isLabelled ? [26 + margin, 14 + margin] : [radius + margin, radius + margin];
    ctx.beginPath();
    ctx.roundRect(x - halfWidth, y - halfHeight, 2 * halfWidth, 2 * halfHeight, isLabelled ? 7 + margin : halfHeight);
  };
  ctx.translate(-left, 0);
  Object.assign(ctx, {
    font: '11px system-ui, sans-serif',
    textAlign: 'center',
    textBaseline: 'middle',
    lineJoin: 'round',
  });

  const every =
    [1, 2, 5, 10, 20, 50, 100, 200, 500].find((count) => count * columnWidth >= 40) ??
    Math.ceil(0.06 / columnWidth) * 1000;
  for (const [{ generation }] of visible) {
    const x = (generation - 0.5) * columnWidth;
    if (generation % every === 0 && (isDetailed || x < width - 14)) text(String(generation), x, 7, 'muted');
  }

  for (const [colorName, thickness, has] of [
    ['link', 0.75, (node: TreeNode) => !isAlive(node)],
    ['none', 1.5, survivesToEnd],
    ['ink', isDetailed ? 2.5 : 1.5, (node: TreeNode) => node.inEliteLine],
  ] as const) {
    Object.assign(ctx, { strokeStyle: color(colorName), lineWidth: thickness });
    ctx.beginPath();
    for (const node of shown) {
      if (!node.origin || !has(node)) continue;
      const [[x0, y0], [x1, y1]] = [positionOf(node.origin, layout), positionOf(node, layout)];
      ctx.moveTo(x0, y0);
      ctx.bezierCurveTo((x0 + x1) / 2, y0, (x0 + x1) / 2, y1, x1, y1);
    }
    ctx.stroke();
  }

  for (const node of shown) {
    if (!isDetailed && !(node.mutation && isAlive(node))) continue;
    const { fitness } = node;
    const [x, y] = positionOf(node, layout);
    const colorName = fitness === null ? 'bad' : node.kind;
    outline(node);
    // Links end at the node's centre, so an opaque fill goes first to hide them.
    for (const [fill, opacity] of [
      ['card', 1],
      [colorName, isAlive(node) ? 1 : 0.25],
    ] as const) {
      Object.assign(ctx, { fillStyle: color(fill), globalAlpha: opacity });
      ctx.fill();
    }
    ctx.globalAlpha = 1;
    if (!isLabelled) continue;
    ctx.fillStyle = color(isAlive(node) ? 'card' : 'ink');
    ctx.fillText(`#${node.id}`, x, y - 5.5, 48);
    ctx.fillText(scoreOf(fitness), x, y + 7, 48);
    text(mutationLabel(node, Math.floor(columnWidth / CHARACTER_WIDTH)), x, y - 23, node.kind, columnWidth - 4);
  }

  for (const [node, colorName] of [
    [elite, 'elite'],
    [selected, 'ink'],
  ] as const) {
    if (!node) continue;
    outline(node, 2.5);
    Object.assign(ctx, { strokeStyle: color(colorName), lineWidth: 2.5 });
    ctx.stroke();
  }
}
