import { button, el, keepDrawn, key, section } from './dom.js';
import type { Family, Life } from './family.js';
import { kindKeys } from './fitness.js';
import { hideTip, showLife } from './tooltip.js';
import { arrange, drawTree, LABELLED, type Layout, positionOf, RULER } from './tree-drawing.js';
import { view } from './view.js';

const MAX_LABELLED_MEMBERS = 12;
const MAX_COLUMN = 150;
const MOVES: Record<string, [generations: number, lanes: number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** The canvas is only as wide as the page, and is drawn anew as a strip of the tree's full width scrolls under it. */
export function treeSection(family: Family): HTMLElement {
  const [generations, size] = [family.lives.length, family.lives[0].length];
  const isLabelled = size <= MAX_LABELLED_MEMBERS;
  const row = isLabelled ? LABELLED.row : Math.min(24, Math.max(3, 576 / size));
  const minColumn = isLabelled ? LABELLED.column : 26;
  const layout: Layout = { ...arrange(family), row, column: minColumn };
  const height = RULER + row * size;
  const elite = family.line.at(-1);
  let picked: Life | undefined;

  const canvas = el('canvas');
  const strip = el('div', '', canvas);
  const scroller = el('div', 'tree', strip);
  Object.assign(scroller, {
    tabIndex: 0,
    role: 'group',
    ariaLabel: 'The family tree. Arrow keys move between members.',
  });
  strip.style.height = `${height}px`;

  const draw = (): void => {
    const width = scroller.clientWidth;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const ctx = canvas.getContext('2d') as CanvasRenderingContext2D;
    ctx.scale(devicePixelRatio, devicePixelRatio);
    drawTree(ctx, layout, { left: scroller.scrollLeft, width, elite, picked });
  };
  const fit = (): void => {
    const width = scroller.clientWidth;
    layout.column = Math.min(MAX_COLUMN, Math.max(width / generations, view.wholeTree ? 0 : minColumn));
    strip.style.width = `${Math.max(width, Math.floor(generations * layout.column))}px`;
    toggle.hidden = generations * minColumn <= width;
    toggle.textContent = view.wholeTree ? 'Show detail' : 'Show the whole run';
    scroller.scrollLeft = view.treeLeft ?? (elite ? positionOf(elite, layout)[0] - 0.8 * width : 0);
    placed = scroller.scrollLeft;
    draw();
  };
  /** Where the page itself scrolled to, as opposed to the reader. */
  let placed = 0;
  const toggle = button('', () => {
    view.wholeTree = !view.wholeTree;
    view.treeLeft = undefined;
    fit();
  });
  const pick = (life: Life | undefined): void => {
    if (life !== picked) {
      picked = life;
      draw();
    }
    hideTip();
    if (!life) return;
    const [[x, y], { left, top }] = [positionOf(life, layout), scroller.getBoundingClientRect()];
    showLife(left + x - scroller.scrollLeft, top + y, life, family);
  };

  scroller.onscroll = () => {
    if (scroller.scrollLeft !== placed) view.treeLeft = scroller.scrollLeft;
    draw();
  };
  canvas.onmousemove = ({ offsetX, offsetY }) =>
    pick(
      layout.lanes[Math.floor((offsetX + scroller.scrollLeft) / layout.column)]?.[Math.floor((offsetY - RULER) / row)],
    );
  canvas.onmouseleave = scroller.onblur = () => pick(undefined);
  scroller.onkeydown = (event) => {
    if (!Object.hasOwn(MOVES, event.key)) return;
    event.preventDefault();
    const [across, down] = MOVES[event.key];
    const next = picked
      ? (across < 0 && picked.origin) ||
        (layout.lanes[picked.generation - 1 + across]?.[(layout.laneOf.get(picked) ?? 0) + down] ?? picked)
      : (elite ?? layout.lanes[0][0]);
    const [x] = positionOf(next, layout);
    scroller.scrollLeft = Math.min(
      x - layout.column,
      Math.max(scroller.scrollLeft, x + layout.column - scroller.clientWidth),
    );
    pick(next);
  };
  keepDrawn(scroller, fit);

  const lead =
    'Between generations, fitter members are copied over weaker ones, and the copies are mutated. Pale ones have no descendant left. Point at one for its values.';
  const keys = [...kindKeys(family), key('stroke ink', 'The elite’s line'), key('ring', 'The elite')];
  return section('tree', 'Family tree', lead, scroller, el('div', 'legend', ...keys, toggle));
}
