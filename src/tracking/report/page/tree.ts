import { button, el, keepDrawn, legendEntry, section } from './dom.js';
import type { Family, TreeNode } from './family.js';
import { mutationLegend } from './fitness.js';
import { hideTip, showNodeTip } from './tooltip.js';
import { AXIS_HEIGHT, arrange, drawTree, LABELLED, positionOf, type TreeLayout } from './tree-drawing.js';
import { view } from './view.js';

const MAX_LABELLED_MEMBERS = 12;
const MAX_COLUMN = 150;
const MOVES: Record<string, [generations: number, rows: number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/**
 * The family tree. Its canvas is only as wide as the page, and is redrawn as a spacer of the tree's full width scrolls
 * under it.
 */
export function treeSection(family: Family): HTMLElement {
  const [generations, size] = [family.nodes.length, family.nodes[0].length];
  const isLabelled = size <= MAX_LABELLED_MEMBERS;
  const rowHeight = isLabelled ? LABELLED.rowHeight : Math.min(24, Math.max(3, 576 / size));
  const minColumn = isLabelled ? LABELLED.columnWidth : 26;
  const layout: TreeLayout = { ...arrange(family), rowHeight, columnWidth: minColumn };
  const height = AXIS_HEIGHT + rowHeight * size;
  const elite = family.line.at(-1);
  let selected: TreeNode | undefined;

  const canvas = el('canvas');
  const spacer = el('div', '', canvas);
  const scroller = el('div', 'tree', spacer);
  Object.assign(scroller, {
    tabIndex: 0,
    role: 'group',
    ariaLabel: 'The family tree. Arrow keys move between members.',
  });
  spacer.style.height = `${height}px`;

  const draw = (): void => {
    const width = scroller.clientWidth;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const ctx = canvas.getContext('2d') as CanvasRenderingContext2D;
    ctx.scale(devicePixelRatio, devicePixelRatio);
    drawTree(ctx, layout, { left: scroller.scrollLeft, width, elite, selected });
  };
  const fit = (): void => {
    const width = scroller.clientWidth;
    layout.columnWidth = Math.min(MAX_COLUMN, Math.max(width / generations, view.wholeTree ? 0 : minColumn));
    spacer.style.width = `${Math.max(width, Math.floor(generations * layout.columnWidth))}px`;
    toggle.hidden = generations * minColumn <= width;
    toggle.textContent = view.wholeTree ? 'Show detail' : 'Show the whole run';
    scroller.scrollLeft = view.treeLeft ?? (elite ? positionOf(elite, layout)[0] - 0.8 * width : 0);
    autoScrollLeft = scroller.scrollLeft;
    draw();
  };
  /** The scroll position that the page last set, to tell that from scrolling by the reader. */
  let autoScrollLeft = 0;
  const toggle = button('', () => {
    view.wholeTree = !view.wholeTree;
    view.treeLeft = undefined;
    fit();
  });
  const select = (node: TreeNode | undefined): void => {
    if (node !== selected) {
      selected = node;
      draw();
    }
    hideTip();
    if (!node) return;
    const [[x, y], { left, top }] = [positionOf(node, layout), scroller.getBoundingClientRect()];
    showNodeTip(left + x - scroller.scrollLeft, top + y, node, family);
  };

  scroller.onscroll = () => {
    if (scroller.scrollLeft !== autoScrollLeft) view.treeLeft = scroller.scrollLeft;
    draw();
  };
  canvas.onmousemove = ({ offsetX, offsetY }) =>
    select(
      layout.columns[Math.floor((offsetX + scroller.scrollLeft) / layout.columnWidth)]?.[
        Math.floor((offsetY - AXIS_HEIGHT) / rowHeight)
      ],
    );
  canvas.onmouseleave = scroller.onblur = () => select(undefined);
  scroller.onkeydown = (event) => {
    if (!Object.hasOwn(MOVES, event.key)) return;
    event.preventDefault();
    const [dx, dy] = MOVES[event.key];
    const next = selected
      ? (dx < 0 && selected.origin) ||
        (layout.columns[selected.generation - 1 + dx]?.[(layout.rowOf.get(selected) ?? 0) + dy] ?? selected)
      : (elite ?? layout.columns[0][0]);
    const [x] = positionOf(next, layout);
    scroller.scrollLeft = Math.min(
      x - layout.columnWidth,
      Math.max(scroller.scrollLeft, x + layout.columnWidth - scroller.clientWidth),
    );
    select(next);
  };
  keepDrawn(scroller, fit);

  const lead =
    'Between generations, fitter members are copied over weaker ones, and the copies are mutated. Pale ones have no descendant left. Point at one for its values.';
  const legend = [
    ...mutationLegend(family),
    legendEntry('stroke ink', 'The elite’s line'),
    legendEntry('ring', 'The elite'),
  ];
  return section('tree', 'Family tree', lead, scroller, el('div', 'legend', ...legend, toggle));
}
