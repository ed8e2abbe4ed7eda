// The page's one tooltip. It closes as soon as what it describes moves, or the reader turns to something else.
import { el } from './dom.js';

const GAP = 14;

export interface TipContent {
  title: string;
  rows: readonly (readonly [name: string, value: string])[];
}

interface Anchor {
  /** The element that the tooltip is about. */
  owner: HTMLElement;
  /** The viewport coordinates of the point that the tooltip is about. */
  locate(): [x: number, y: number];
  onHide(): void;
}

const tip = document.body.appendChild(el('div', 'tip'));
tip.role = 'status';
tip.hidden = true;
let shown: (Anchor & { x: number; y: number }) | undefined;

export const isTipShown = (): boolean => shown !== undefined;

/** Hides the tooltip. With `within`, it does so only if the tooltip is about that element or a part of it. */
export function hideTip(within?: HTMLElement): void {
  if (!shown || (within && !within.contains(shown.owner))) return;
  const { onHide } = shown;
  shown = undefined;
  tip.hidden = true;
  onHide();
}

export function showTip(anchor: Anchor, { title, rows }: TipContent): void {
  if (shown?.owner !== anchor.owner) hideTip();
  const [x, y] = anchor.locate();
  shown = { ...anchor, x, y };
  tip.hidden = false;
  // The tooltip is measured at the left edge, where the viewport does not narrow it.
  tip.style.left = '0';
  tip.replaceChildren(
    el('b', '', title),
    el('dl', '', ...rows.flatMap(([name, value]) => [el('dt', '', name), el('dd', '', value)])),
  );
  const place = (at: number, size: number, room: number): string =>
    `${Math.max(4, at + GAP + size < room ? at + GAP : at - GAP - size)}px`;
  tip.style.top = place(y, tip.offsetHeight, innerHeight);
  tip.style.left = place(x, tip.offsetWidth, document.documentElement.clientWidth);
}

/** A key can scroll to a point and then show it. That scroll's event comes later, and must leave the tooltip open. */
function hideIfMoved(): void {
  if (!shown) return;
  const [x, y] = shown.locate();
  if (Math.hypot(x - shown.x, y - shown.y) > 1) hideTip();
}

addEventListener('scroll', hideIfMoved, { capture: true });
addEventListener('resize', () => hideTip());
addEventListener('pointerdown', () => hideTip(), { capture: true });
addEventListener('keydown', ({ key }) => key === 'Escape' && hideTip());
addEventListener('focusout', ({ target }) => target instanceof HTMLElement && hideTip(target));
