// What a mouse, a pen or fingers do on a chart: point or tap for values, and drag or pinch to zoom.
import { el } from './dom.js';
import { clamp, type Range, rangeAround, rangeBetween, sizeOf, valueAt } from './range.js';
import { hideTip } from './tooltip.js';
import { setZoom, visibleRange } from './zoom.js';

/** A press that moves less than this many pixels sideways is a click or a tap. */
const MIN_DRAG = 16;

/** `area` is the part of the chart within its axes. `inspect` gets a position in it, in pixels. */
export function handlePointers(area: HTMLElement, count: number, inspect: (left: number, top: number) => void): void {
  const selection = area.appendChild(el('div', 'selection'));
  /** Where each pressed pointer went down and where it is now, in pixels from the left of `area`. */
  const pressed = new Map<number, { start: number; now: number }>();
  /** The range in view when a second finger went down. It stays set until all fingers are up. */
  let pinched: Range | undefined;

  const leftOf = ({ clientX }: PointerEvent): number => clientX - area.getBoundingClientRect().left;
  const inspectAt = (event: PointerEvent): void =>
    inspect(leftOf(event), event.clientY - area.getBoundingClientRect().top);
  const showSelection = (from: number, to: number): void => {
    const [left, right] = [Math.min(from, to), Math.max(from, to)].map((x) => clamp(x, [0, area.clientWidth]));
    Object.assign(selection.style, { left: `${left}px`, width: `${right - left}px` });
  };
  const pinch = (range: Range): void => {
    const [a, b] = pressed.values();
    if (!b) return;
    const factor = Math.max(MIN_DRAG, Math.abs(a.start - b.start)) / Math.max(MIN_DRAG, Math.abs(a.now - b.now));
    const [before, now] = [a.start + b.start, a.now + b.now].map((sum) => sum / 2 / area.clientWidth);
    setZoom(rangeAround(valueAt(range, before), now, factor * sizeOf(range), count), count);
  };
  const release = ({ pointerId }: PointerEvent): void => {
    pressed.delete(pointerId);
    if (pressed.size === 0) pinched = undefined;
    showSelection(0, 0);
  };

  area.onpointerdown = (event) => {
    if (event.button !== 0) return;
    area.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, { start: leftOf(event), now: leftOf(event) });
    if (pressed.size < 2) return;
    pinched = visibleRange(count);
    for (const pointer of pressed.values()) pointer.start = pointer.now;
    showSelection(0, 0);
  };
  area.onpointermove = (event) => {
    const pointer = pressed.get(event.pointerId);
    if (!pointer) return inspectAt(event);
    pointer.now = leftOf(event);
    if (pinched) return pinch(pinched);
    const isDrag = Math.abs(pointer.now - pointer.start) >= MIN_DRAG;
    if (isDrag) hideTip();
    showSelection(pointer.start, isDrag ? pointer.now : pointer.start);
  };
  area.onpointerup = (event) => {
    const start = pinched ? undefined : pressed.get(event.pointerId)?.start;
    release(event);
    if (start === undefined) return;
    if (Math.abs(leftOf(event) - start) < MIN_DRAG) return inspectAt(event);
    const range = visibleRange(count);
    const [from, to] = [start, leftOf(event)].map((x) => valueAt(range, clamp(x / area.clientWidth, [0, 1])));
    setZoom(rangeBetween(from, to, count), count);
  };
  area.onpointercancel = release;
  // A finger leaves as soon as it is lifted, and its tooltip has to stay.
  area.onpointerleave = ({ pointerType }) => pointerType === 'mouse' && hideTip(area);
  area.ondblclick = () => setZoom([1, count], count);
}
