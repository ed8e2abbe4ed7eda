import type { EliteRecording, Replay } from '../data.js';
import { button, el, section } from './dom.js';
import { short } from './format.js';
import { view } from './view.js';

/** An episode plays for about this long, within these steps per second. Then it rests before it starts again. */
const [SECONDS, SLOWEST, FASTEST, REST_MS] = [8, 4, 50, 1500];

type Filmed = EliteRecording & { replay: Replay };

export function takeTitle({ generation, id }: EliteRecording, crowning: number | undefined): string {
  return `${generation === crowning ? 'The elite' : 'An earlier elite'}: #${id}, generation ${generation}`;
}

function screen(take: Filmed, crowning: number | undefined): { element: HTMLElement; show(step: number): void } {
  const { frames, whole } = take.replay;
  const [image, text, note] = [el('img'), el('pre'), el('span')];
  image.alt = 'A frame of the episode';
  // Small pictures are pixel art, which smoothing would blur.
  image.onload = () => image.classList.toggle('coarse', image.naturalWidth < 128);
  text.style.minHeight = `${Math.max(...frames.map(({ content }) => content.split('\n').length))}lh`;
  let shown: Replay['frames'][number] | undefined;
  return {
    element: el(
      'figure',
      '',
      el('div', 'screen', image, text),
      el('figcaption', '', el('b', '', takeTitle(take, crowning)), note),
    ),
    show(step) {
      const frame = frames.findLast((candidate) => candidate.step <= step) ?? frames[0];
      if (frame === shown) return;
      shown = frame;
      [image.hidden, text.hidden] = [frame.kind !== 'png', frame.kind === 'png'];
      if (frame.kind === 'png') image.src = `data:image/png;base64,${frame.content}`;
      else text.textContent = frame.content;
      const ending = frame !== frames.at(-1) ? '' : whole ? ', the end' : ', the recording stops';
      note.textContent = `return ${short(frame.earned)} at step ${frame.step}${ending}`;
    },
  };
}

export function replaySection(takes: readonly Filmed[], crowning: number | undefined, remark?: string): HTMLElement {
  const screens = takes.map((take) => screen(take, crowning));
  const steps = Math.max(...takes.map(({ replay }) => replay.frames[replay.frames.length - 1].step));
  const perMs = Math.min(FASTEST, Math.max(SLOWEST, steps / SECONDS)) / 1000;
  const slider = Object.assign(el('input'), { type: 'range', min: '0', max: String(steps), ariaLabel: 'Step' });
  const seek = (step: number): void => {
    view.frame = step;
    slider.valueAsNumber = Math.floor(step);
    for (const { show } of screens) show(step);
  };
  let before: number | undefined;
  let request = 0;
  const tick = (now: number): void => {
    const step = (view.frame ?? 0) + Math.min(250, now - (before ?? now)) * perMs;
    before = now;
    seek(step > steps + REST_MS * perMs ? 0 : step);
    request = requestAnimationFrame(tick);
  };
  const pause = (paused: boolean): void => {
    view.paused = paused;
    toggle.textContent = paused ? 'Play' : 'Pause';
    cancelAnimationFrame(request);
    before = undefined;
    if (!paused) request = requestAnimationFrame(tick);
  };
  const toggle = button('', () => pause(!view.paused));
  slider.oninput = () => {
    pause(true);
    seek(slider.valueAsNumber);
  };
  seek(view.frame ?? 0);
  pause(view.paused ?? matchMedia('(prefers-reduced-motion: reduce)').matches);
  return section(
    'replay',
    'Replay',
    remark,
    el('div', 'screens', ...screens.map(({ element }) => element)),
    el('div', 'controls', toggle, slider),
  );
}
