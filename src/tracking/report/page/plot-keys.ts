// What the keys do on a chart that has the focus.
import { clamp, rangeFrom, sizeOf } from './range.js';
import { view } from './view.js';
import { setZoom, visibleRange, zoomBy } from './zoom.js';

/** `inspect` gets a generation in view, and the step among its members: -1 for up, 1 for down, or 0. */
export function handleKeys(
  chart: HTMLElement,
  count: number,
  inspect: (generation: number, step: number) => void,
): void {
  chart.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const range = visibleRange(count);
    const size = sizeOf(range);
    const current = clamp(view.generation ?? range[1], range);
    // If no generation in view has been marked, the first key only marks one.
    const stride = Number(current === view.generation);
    const moveTo = (wanted: number, step = 0): void => {
      const generation = clamp(wanted, [1, count]);
      setZoom(rangeFrom(clamp(range[0], [generation - size + 1, generation]), size, count), count);
      chart.scrollIntoView({ block: 'nearest' });
      inspect(generation, step);
    };
    const page = Math.ceil(size / 10);
    const actions: Record<string, () => void> = {
      ArrowLeft: () => moveTo(current - stride),
      ArrowRight: () => moveTo(current + stride),
      ArrowUp: () => moveTo(current, -1),
      ArrowDown: () => moveTo(current, 1),
      PageUp: () => moveTo(current - page),
      PageDown: () => moveTo(current + page),
      Home: () => moveTo(1),
      End: () => moveTo(count),
      '+': () => zoomBy(0.5, count),
      '=': () => zoomBy(0.5, count),
      '-': () => zoomBy(2, count),
      '0': () => setZoom([1, count], count),
    };
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  };
}
