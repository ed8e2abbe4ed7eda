import { button, el, keepDrawn, legendEntry, section } from './dom.js';
import type { Family, TreeNode } from './family.js';
import { mutationLegend } from './fitness.js';
import { short } from './format.js';
import { memberTip } from './member-tip.js';
import { clamp } from './range.js';
import { hideTip, showTip } from './tooltip.js';
import { AXIS_HEIGHT, arrange, drawTree, LABELLED, positionOf, type TreeLayout } from './tree-drawing.js';
import { view } from './view.js';

const MAX_LABELLED_MEMBERS = 12;
const MAX_COLUMN = 150;
const MOVES: Record<string, [generations: number, rows: number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
  PageUp: [-10, 0],
  PageDown: [10, 0],
  Home: [-Infinity, 0],
  End: [Infinity, 0],
};

function describeElite({ id, fitness, generation }: TreeNode, { confirmedFitness, isRated }: Family): string {
  const scores = `: ${short(fitness)} in generation ${generation}, ${isRated ? 'now' : 'confirmed at'} ${short(confirmedFitness)}`;
  return `The elite, #${id}${confirmedFitness === undefined ? '' : scores}`;
}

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
  /** The member that the tooltip describes. */
  let selected: TreeNode | undefined;
  /** The member that was last selected, from which the keys move on. */
  let current: TreeNode | undefined;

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
    hideTip();
    fit();
  });
  const highlight = (node: TreeNode | undefined): void => {
    if (node === selected) return;
    selected = node;
    draw();
  };
  const select = (node: TreeNode): void => {
    const locate = (): [number, number] => {
      const [[x, y], { left, top }] = [positionOf(node, layout), scroller.getBoundingClientRect()];
      return [left + x - scroller.scrollLeft, top + y];
    };
    showTip({ owner: scroller, locate, onHide: () => highlight(undefined) }, memberTip(node, family));
    current = node;
    highlight(node);
  };
  const selectAt = ({ offsetX, offsetY }: MouseEvent): void => {
    const column = layout.columns[Math.floor((offsetX + scroller.scrollLeft) / layout.columnWidth)];
    const node: TreeNode | undefined = column?.[Math.floor((offsetY - AXIS_HEIGHT) / rowHeight)];
    if (node) select(node);
    else hideTip(scroller);
  };
  const neighbourOf = (node: TreeNode, [dx, dy]: [number, number]): TreeNode => {
    if (dx === -1 && node.origin) return node.origin;
    const column = layout.columns[clamp(node.generation + dx, [1, generations]) - 1];
    return column[clamp((layout.rowOf.get(node) ?? 0) + dy, [0, column.length - 1])];
  };

  scroller.onscroll = () => {
    if (scroller.scrollLeft !== autoScrollLeft) view.treeLeft = scroller.scrollLeft;
    draw();
  };
  canvas.onclick = selectAt;
  canvas.onpointermove = (event) => event.pointerType === 'mouse' && selectAt(event);
  canvas.onpointerleave = ({ pointerType }) => pointerType === 'mouse' && hideTip(scroller);
  scroller.onkeydown = (event) => {
    if (!Object.hasOwn(MOVES, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    const start = current ?? elite ?? layout.columns[0][0];
    // The first arrow key only selects the elite.
    const next = !current && event.key.startsWith('Arrow') ? start : neighbourOf(start, MOVES[event.key]);
    scroller.scrollIntoView({ block: 'nearest' });
    const [x] = positionOf(next, layout);
    scroller.scrollLeft = Math.min(
      x - layout.columnWidth,
      Math.max(scroller.scrollLeft, x + layout.columnWidth - scroller.clientWidth),
    );
    select(next);
  };
  keepDrawn(scroller, fit);

  const labels = isLabelled
    ? ` A box has a member’s id and its ${family.measure} in that generation. “lr ↑ +2” means that lr changed most, and two other hyperparameters changed too.`
    : '';
  const lead = `Between generations, fitter members are copied over weaker ones, and the copies are mutated. Pale ones have no descendant left.${labels} Point, tap or use the arrow keys for values.`;
  const legend = [
    ...mutationLegend(family),
    legendEntry('stroke ink', 'The elite’s line'),
    elite && legendEntry('ring', describeElite(elite, family)),
  ];
  return section('tree', 'Family tree', lead, scroller, el('div', 'legend', ...legend, toggle));
}
