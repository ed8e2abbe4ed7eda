import { STOP_LABELS } from '../../../training/loop/stopping.js';
import { type PageData, SIZE, type Status } from '../data.js';
import { button, el } from './dom.js';
import type { Family } from './family.js';
import { compact, counted, duration, short } from './format.js';
import { isTipShown } from './tooltip.js';
import { refresh, view } from './view.js';

export const STATUS: Record<Status, string> = {
  running: 'Running',
  unfinished: 'Unfinished',
  ...STOP_LABELS,
};
/** A run that has not rewritten its report for this long is taken for dead, and looked for less often. */
const SILENCE_MS = 180_000;
const [REFRESH_MS, SLOW_REFRESH_MS, IDLE_MS] = [4000, 60_000, 3000];
/** How much longer a refresh waits for a tooltip that a key or a tap opened, since reading it takes no movement. */
const READING_MS = 20_000;

/** A page from a file can't ask whether that has changed, so it reloads, but not under the reader's hands. */
function keepFresh(periodMs: number): HTMLElement {
  let due = performance.now() + periodMs;
  let isMouse = true;
  const postpone = (event: Event): void => {
    due = Math.max(due, performance.now() + IDLE_MS);
    isMouse = event instanceof PointerEvent && event.pointerType === 'mouse';
  };
  for (const type of ['pointermove', 'pointerdown', 'keydown', 'wheel', 'touchmove'])
    addEventListener(type, postpone, { passive: true });
  const timer = setInterval(() => {
    const reading = isTipShown() && !isMouse ? READING_MS : 0;
    if (view.frozen || document.hidden || performance.now() < due + reading || String(getSelection())) return;
    clearInterval(timer);
    refresh();
  }, 250);
  const label = (): string => (view.frozen ? 'Refresh again' : 'Stop refreshing');
  const toggle = button(label(), () => {
    view.frozen = !view.frozen;
    toggle.textContent = label();
  });
  return toggle;
}

export function header(
  { settings, generations, status: heard, at, steps }: PageData,
  { line, confirmedFitness, isRated }: Family,
): HTMLElement {
  const { algo = 'A run', envName = 'an environment', size, seed, maxSteps, target } = settings;
  const status = heard === 'running' && Date.now() - at > SILENCE_MS ? 'unfinished' : heard;
  const isOpen = status === 'running' || status === 'unfinished';
  const last = generations.at(-1);
  // With a budget, `maxSteps` is only an estimate.
  const total = Number(settings.totalSteps ?? Number(maxSteps) * Number(size));
  // A model from a folder is named by its whole path.
  const title = `${algo} on ${String(envName).replace(/^(?:\/|[A-Z]:\\).*[/\\]/i, '')}`;
  document.title = `${title} · Finch`;
  const when = new Date(at).toLocaleString('en-GB', { dateStyle: 'medium', timeStyle: 'medium' });
  const tile = (name: string, value: string, ...notes: (string | false)[]): HTMLElement =>
    el('div', 'tile', el('span', '', name), el('b', '', value), ...notes.map((note) => note && el('small', '', note)));
  const elite = line.at(-1);
  const isConfirmed = confirmedFitness !== undefined;
  // A page that is slow to load refreshes less often.
  const period = status === 'running' ? REFRESH_MS + generations.length * Number(size ?? 1) * 0.25 : SLOW_REFRESH_MS;
  const element = el(
    'header',
    '',
    el(
      'div',
      'title',
      el('h1', '', title),
      el('span', `status ${status}`, STATUS[status]),
      isOpen && keepFresh(period),
    ),
    el(
      'p',
      'lead',
      `${counted(Number(size), 'member')}, seed ${seed}. ${status === 'unfinished' ? 'Last heard of' : 'As of'} ${when}.`,
    ),
    el(
      'div',
      'tiles',
      tile(
        isRated ? 'Elite rating' : isConfirmed ? 'Elite fitness, confirmed' : 'Elite fitness',
        short(last?.eliteFitness),
        target !== undefined && `target ${short(target)}`,
        isConfirmed && `${short(elite?.fitness)} in generation ${elite?.generation}`,
      ),
      tile('Generations', short(generations.length)),
      tile('Steps', compact(steps), total > 0 && `of ${compact(total)}`),
      tile('Time', last ? duration(last.seconds) : '–'),
      tile('Steps per second', last?.seconds ? compact(Number((last.steps / last.seconds).toPrecision(3))) : '–'),
      tile('Elite’s parameters', short(elite?.attributes[SIZE])),
    ),
  );
  return Object.assign(element, { id: 'header' });
}
