import { color } from './dom.js';
import { type Family, type Life, tagOf } from './family.js';
import { compact, short } from './format.js';

/** The room above the first lane, for the generations' numbers. */
export const RULER = 26;
/** The least room in which a member's mutation and fitness are written beside it. */
export const LABELLED = { column: 70, row: 40 };
/** In narrower columns, branches that soon died out are not drawn. */
const MIN_DETAILED = 6;

export interface Layout {
  column: number;
  row: number;
  /** By generation, the members from top to bottom. */
  lanes: Life[][];
  laneOf: Map<Life, number>;
}

/** Copies stand in their origins' order, so no two links cross. The elite's line runs along the top. */
export function arrange({ lives }: Family): Pick<Layout, 'lanes' | 'laneOf'> {
  const laneOf = new Map<Life, number>();
  const place = ({ origin }: Life): number => (origin && laneOf.get(origin)) ?? lives[0].length;
  const lanes = lives.map((row) => {
    const sorted = row.toSorted(
      (a, b) => place(a) - place(b) || Number(b.inLine) - Number(a.inLine) || b.reach - a.reach,
    );
    for (const [lane, life] of sorted.entries()) laneOf.set(life, lane);
    return sorted;
  });
  return { lanes, laneOf };
}

export function positionOf(life: Life, { column, row, laneOf }: Layout): [x: number, y: number] {
  return [(life.generation - 0.5) * column, RULER + ((laneOf.get(life) ?? 0) + 0.5) * row];
}

function scoreOf(fitness: number | null): string {
  if (fitness === null) return '×';
  return Math.abs(fitness) < 1000 ? short(fitness, 3) : compact(fitness);
}

/** Draws the part of the tree that starts `left` pixels into it. */
export function drawTree(
  ctx: CanvasRenderingContext2D,
  layout: Layout,
  { left, width, elite, picked }: { left: number; width: number; elite: Life | undefined; picked: Life | undefined },
): void {
  const { column, row, lanes } = layout;
  const first = Math.max(0, Math.floor(left / column) - 1);
  const visible = lanes.slice(first, Math.ceil((left + width) / column) + 1);
  const isDetailed = column >= MIN_DETAILED;
  const radius = Math.max(1.5, Math.min(6, row / 3, column / 3.5));
  const endures = (life: Life): boolean => life.reach === lanes.length;
  const isAlive = (life: Life): boolean => endures(life) || life.inLine;
  const shown = visible.flatMap((lives) =>
    lives.filter((life) => isDetailed || isAlive(life) || (life.reach - life.generation) * column >= MIN_DETAILED),
  );
  const text = (content: string, x: number, y: number, paint: string, room?: number): void => {
    Object.assign(ctx, { fillStyle: color(paint), strokeStyle: color('card'), lineWidth: 3 });
    ctx.strokeText(content, x, y, room);
    ctx.fillText(content, x, y, room);
  };
  const isLabelled = column >= LABELLED.column && row >= LABELLED.row;
  /** A dot, or where there is room a box for the fitness. */
  const outline = (life: Life, margin = 0): void => {
    const [x, y] = positionOf(life, layout);
    const [across, down] = isLabelled ? [21 + margin, 8.5 + margin] : [radius + margin, radius + margin];
    ctx.beginPath();
    ctx.roundRect(x - across, y - down, 2 * across, 2 * down, down);
  };
  ctx.translate(-left, 0);
  Object.assign(ctx, {
    font: '11px system-ui, sans-serif',
    textAlign: 'center',
    textBaseline: 'middle',
    lineJoin: 'round',
  });

  const every =
    [1, 2, 5, 10, 20, 50, 100, 200, 500].find((count) => count * column >= 40) ?? Math.ceil(0.06 / column) * 1000;
  for (const [{ generation }] of visible) {
    const x = (generation - 0.5) * column;
    if (generation % every === 0 && (isDetailed || x < width - 14)) text(String(generation), x, 7, 'muted');
  }

  for (const [paint, thickness, has] of [
    ['link', 0.75, (life: Life) => !isAlive(life)],
    ['none', 1.5, endures],
    ['ink', isDetailed ? 2.5 : 1.5, (life: Life) => life.inLine],
  ] as const) {
    Object.assign(ctx, { strokeStyle: color(paint), lineWidth: thickness });
    ctx.beginPath();
    for (const life of shown) {
      if (!life.origin || !has(life)) continue;
      const [[x0, y0], [x1, y1]] = [positionOf(life.origin, layout), positionOf(life, layout)];
      ctx.moveTo(x0, y0);
      ctx.bezierCurveTo((x0 + x1) / 2, y0, (x0 + x1) / 2, y1, x1, y1);
    }
    ctx.stroke();
  }

  for (const life of shown) {
    if (!isDetailed && !(life.mutation && isAlive(life))) continue;
    const { fitness, generation } = life;
    const [x, y] = positionOf(life, layout);
    const paint = fitness === null ? 'bad' : life.kind;
    outline(life);
    // The links end in its middle, and must not show through.
    for (const [fill, opacity] of [
      ['card', 1],
      [paint, isAlive(life) ? 1 : 0.25],
    ] as const) {
      Object.assign(ctx, { fillStyle: color(fill), globalAlpha: opacity });
      ctx.fill();
    }
    ctx.globalAlpha = 1;
    if (!isLabelled) continue;
    ctx.fillStyle = color(isAlive(life) ? 'card' : 'ink');
    ctx.fillText(scoreOf(fitness), x, y + 0.5, 38);
    const tag = generation === 1 ? `#${life.id}` : tagOf(life);
    text(tag.length > 16 ? `${tag.slice(0, 15)}…` : tag, x, y - 18, generation === 1 ? 'muted' : life.kind, column - 2);
  }

  for (const [life, paint] of [
    [elite, 'elite'],
    [picked, 'ink'],
  ] as const) {
    if (!life) continue;
    outline(life, 2.5);
    Object.assign(ctx, { strokeStyle: color(paint), lineWidth: 2.5 });
    ctx.stroke();
  }
}
