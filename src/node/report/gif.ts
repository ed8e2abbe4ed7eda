// Records one episode as an animated GIF.
import { setImmediate } from 'node:timers/promises';
import { Encoder } from 'modern-gif';
import type { VectorEnv } from '../../env/vector-env.js';
import type { Pixels } from '../../tracking/report/png.js';
import { checkedFrame, type Playback } from './record-episode.js';
import { drawTexts } from './text-picture.js';

/** Beyond this many frames, every second one is dropped, so that the whole episode still fits. */
const MAX_FRAMES = 256;
const [MIN_SIDE, MAX_SIDE] = [240, 640];
/** An episode is slowed down towards `WANTED_MS`, and its last frame stays for `END_MS`. */
const [MIN_DELAY_MS, MAX_DELAY_MS, WANTED_MS, END_MS] = [40, 500, 5000, 1000];
const SVG = /^\s*(<\?xml[^>]*>\s*)?(<!DOCTYPE svg[^>]*>\s*)?<svg[\s>]/i;

/** A copy on a white background, enlarged or reduced by a whole factor to a size that is good to look at. */
function resized({ width: fullWidth, height: fullHeight, data: source }: Pixels): Pixels {
  const side = Math.max(fullWidth, fullHeight);
  const [up, down] = [Math.ceil(MIN_SIDE / side), Math.ceil(side / MAX_SIDE)];
  const [width, height] = [Math.ceil((fullWidth * up) / down), Math.ceil((fullHeight * up) / down)];
  const data = new Uint8ClampedArray(4 * width * height).fill(255);
  for (let y = 0, to = 0; y < height; y++)
    for (let x = 0; x < width; x++, to += 4) {
      const from = 4 * (Math.floor((y * down) / up) * fullWidth + Math.floor((x * down) / up));
      const opacity = source[from + 3] / 255;
      for (let channel = 0; channel < 3; channel++) data[to + channel] = 255 - opacity * (255 - source[from + channel]);
    }
  return { width, height, data };
}

const describe = (frame: string | Pixels): string =>
  typeof frame === 'string' ? 'text' : `${frame.width}×${frame.height} pixels`;

async function framesOf(playback: Playback, env: VectorEnv, maxSteps: number): Promise<(string | Pixels)[]> {
  let frames: (string | Pixels)[] = [];
  let first: string | undefined;
  await playback.reset();
  for (let step = 0, stride = 1; ; step++) {
    const isLast = playback.status().isOver || step === maxSteps;
    if (isLast || step % stride === 0) {
      const frame = checkedFrame(await env.render?.(), env.name);
      if (typeof frame === 'string' && SVG.test(frame))
        throw new TypeError(`${env.name}: render() gives SVG, which a GIF cannot be made of. Return pixels or text`);
      first ??= describe(frame);
      if (describe(frame) !== first)
        throw new TypeError(`${env.name}: render() gave ${first}, then ${describe(frame)}. A GIF's frames must match`);
      frames.push(typeof frame === 'string' ? frame : resized(frame));
    }
    if (isLast) return frames;
    if (frames.length > MAX_FRAMES) {
      frames = frames.filter((_, index) => index % 2 === 0);
      stride *= 2;
    }
    // A signal can only fire while the event loop has its turn.
    if (step % 32 === 31) await setImmediate();
    await playback.choose()();
  }
}

/** Plays the first row of `env` to its end, or for `maxSteps`, and gives the bytes of a GIF file that loops. */
export async function recordGif(playback: Playback, env: VectorEnv, maxSteps: number): Promise<Uint8Array> {
  const frames = await framesOf(playback, env, maxSteps);
  const pictures = typeof frames[0] === 'string' ? await drawTexts(frames as string[]) : (frames as Pixels[]);
  const delay = Math.min(MAX_DELAY_MS, Math.max(MIN_DELAY_MS, 10 * Math.round(WANTED_MS / 10 / pictures.length)));
  const encoder = new Encoder({ width: pictures[0].width, height: pictures[0].height, looped: true });
  for (const [index, { data }] of pictures.entries())
    await encoder.encode({ data: data.buffer as ArrayBuffer, delay: index === pictures.length - 1 ? END_MS : delay });
  return new Uint8Array(await encoder.flush());
}
