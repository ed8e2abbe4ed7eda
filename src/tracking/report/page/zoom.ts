// The zoom and the cursor that all charts share, and the buttons that change the zoom.
import { button, el } from './dom.js';
import { short } from './format.js';
import { clamp, type Range, rangeAround, rangeBetween, rangeFrom, sizeOf, valueAt } from './range.js';
import { hideTip } from './tooltip.js';
import { view } from './view.js';

const zoomListeners: (() => void)[] = [];
const cursorListeners: ((generation: number | undefined) => void)[] = [];

/** The generations in view, of a run that has `count`. */
export function visibleRange(count: number): Range {
  return view.zoom ? rangeBetween(...view.zoom, count) : [1, count];
}

export function setZoom(range: Range, count: number): void {
  if (String(range) === String(visibleRange(count))) return;
  // A page that shows the whole run stores no zoom, so that it takes in new generations.
  view.zoom = sizeOf(range) < count ? range : undefined;
  hideTip();
  for (const listener of zoomListeners) listener();
}

export function onZoom(listener: () => void): void {
  zoomListeners.push(listener);
}

/** Marks a generation in every chart, or none. The last one marked is where keys and zoom buttons start from. */
export function setCursor(generation: number | undefined): void {
  view.generation = generation ?? view.generation;
  for (const listener of cursorListeners) listener(generation);
}

export function onCursor(listener: (generation: number | undefined) => void): void {
  cursorListeners.push(listener);
}

/** Multiplies the number of generations in view, around the last marked one if that is in view. */
export function zoomBy(factor: number, count: number): void {
  const range = visibleRange(count);
  const { generation = 0 } = view;
  const centre = clamp(generation, range) === generation ? generation : valueAt(range, 0.5);
  setZoom(rangeAround(centre, 0.5, factor * sizeOf(range), count), count);
}

/** Moves the view by half its width, to earlier generations for -1 and to later ones for 1. */
function pan(direction: -1 | 1, count: number): void {
  const range = visibleRange(count);
  setZoom(rangeFrom(range[0] + direction * Math.ceil(sizeOf(range) / 2), sizeOf(range), count), count);
}

/** With `stride`, the charts show steps, and that many of them take the place of a generation. */
export function zoomControls(count: number, stride?: number): HTMLElement | undefined {
  if (count < 2) return undefined;
  const unit = stride ? 'steps' : 'generations';
  const actions: [symbol: string, name: string, act: () => void, isPossible: (range: Range) => boolean][] = [
    ['+', 'Zoom in', () => zoomBy(0.5, count), (range) => sizeOf(range) > 1],
    ['−', 'Zoom out', () => zoomBy(2, count), (range) => sizeOf(range) < count],
    ['←', `Earlier ${unit}`, () => pan(-1, count), ([first]) => first > 1],
    ['→', `Later ${unit}`, () => pan(1, count), ([, last]) => last < count],
    ['All', `All ${unit}`, () => setZoom([1, count], count), (range) => sizeOf(range) < count],
  ];
  const buttons = actions.map(([symbol, name, act]) =>
    Object.assign(button(symbol, act), { ariaLabel: name, title: name }),
  );
  const label = el('span');
  const update = (): void => {
    const range = visibleRange(count);
    const [first, last] = range.map((generation) => short(generation * (stride ?? 1)));
    const noun = stride ? 'Step' : 'Generation';
    label.textContent = `${first === last ? `${noun} ${first}` : `${noun}s ${first}–${last}`} of ${short(count * (stride ?? 1))}`;
    // A button with the `disabled` attribute would lose the keyboard's focus.
    for (const [index, [, , , isPossible]] of actions.entries())
      buttons[index].ariaDisabled = String(!isPossible(range));
  };
  onZoom(update);
  update();
  return Object.assign(el('div', 'zoom', ...buttons, label), { role: 'group', ariaLabel: 'Zoom of all charts' });
}
