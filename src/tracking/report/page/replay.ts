import type { EliteRecording, Replay } from '../data.js';
import { button, el, section } from './dom.js';
import { short } from './format.js';
import { view } from './view.js';

/**
 * An episode plays for about `TARGET_SECONDS`, at between `MIN_RATE` and `MAX_RATE` steps per second, and restarts
 * after a delay.
 */
const [TARGET_SECONDS, MIN_RATE, MAX_RATE, RESTART_DELAY_MS] = [8, 4, 50, 1500];
/** A game of turns plays at this many moves per second, or faster if it would otherwise outlast `GAME_SECONDS`. */
const [MOVE_RATE, GAME_SECONDS] = [1.5, 30];

type ReplayRecording = EliteRecording & { replay: Replay };

export function recordingTitle({ generation, id }: EliteRecording, eliteGeneration: number | undefined): string {
  return `${generation === eliteGeneration ? 'The elite' : 'An earlier elite'}: #${id}, generation ${generation}`;
}

function replayView(
  recording: ReplayRecording,
  eliteGeneration: number | undefined,
  isGame: boolean,
): { element: HTMLElement; show(step: number): void } {
  const { frames, whole } = recording.replay;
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
      el('figcaption', '', el('b', '', recordingTitle(recording, eliteGeneration)), note),
    ),
    show(step) {
      const frame = frames.findLast((candidate) => candidate.step <= step) ?? frames[0];
      if (frame === shown) return;
      shown = frame;
      [image.hidden, text.hidden] = [frame.kind !== 'png', frame.kind === 'png'];
      if (frame.kind === 'png') image.src = `data:image/png;base64,${frame.content}`;
      else text.textContent = frame.content;
      const ending = frame !== frames.at(-1) ? '' : whole ? ', the end' : ', the recording stops';
      note.textContent = isGame
        ? `move ${frame.step}${ending}: player 0 has ${short(frame.earned)}`
        : `return ${short(frame.earned)} at step ${frame.step}${ending}`;
    },
  };
}

export function replaySection(
  recordings: readonly ReplayRecording[],
  eliteGeneration: number | undefined,
  isGame: boolean,
  remark?: string,
): HTMLElement {
  const views = recordings.map((recording) => replayView(recording, eliteGeneration, isGame));
  const steps = Math.max(...recordings.map(({ replay }) => replay.frames[replay.frames.length - 1].step));
  const rate = isGame ? Math.max(MOVE_RATE, steps / GAME_SECONDS) : Math.max(MIN_RATE, steps / TARGET_SECONDS);
  const stepsPerMs = Math.min(MAX_RATE, rate) / 1000;
  const slider = Object.assign(el('input'), { type: 'range', min: '0', max: String(steps), ariaLabel: 'Step' });
  const seek = (step: number): void => {
    view.frame = step;
    slider.valueAsNumber = Math.floor(step);
    for (const { show } of views) show(step);
  };
  let lastTime: number | undefined;
  let request = 0;
  const tick = (now: number): void => {
    const step = (view.frame ?? 0) + Math.min(250, now - (lastTime ?? now)) * stepsPerMs;
    lastTime = now;
    seek(step > steps + RESTART_DELAY_MS * stepsPerMs ? 0 : step);
    request = requestAnimationFrame(tick);
  };
  const pause = (paused: boolean): void => {
    view.paused = paused;
    toggle.textContent = paused ? 'Play' : 'Pause';
    cancelAnimationFrame(request);
    lastTime = undefined;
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
    isGame ? 'The elite against itself' : 'Replay',
    remark,
    el('div', 'screens', ...views.map(({ element }) => element)),
    el('div', 'controls', toggle, slider),
  );
}
