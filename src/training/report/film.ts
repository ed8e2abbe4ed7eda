import { setImmediate } from 'node:timers/promises';
import { Actor } from '../../agent/acting/actor.js';
import type { Agent } from '../../agent/agent.js';
import type { MemberState } from '../../agent/member/state.js';
import { isRecord } from '../../core/options.js';
import { stream } from '../../core/random.js';
import { show } from '../../core/text.js';
import type { VectorEnv } from '../../env/vector-env.js';
import type { Replay } from '../../tracking/report/data.js';
import { encodePng, type Pixels } from '../../tracking/report/png.js';
import { episodeSeeds } from '../evaluate.js';
import type { Stage } from './showcase.js';

const MAX_STEPS = 1000;
/** An environment whose time limit is above this has steps skipped, down to one frame in `MAX_STEPS / FRAMES`. */
const FRAMES = 250;
const MAX_CHARACTERS = 3_000_000;
const MAX_TEXT = 20_000;
const MAX_SIDE = 640;
/** How long a recording may take: between two generations, and after the last. */
const [PAUSE_MS, FINALE_MS] = [2000, 10_000];

interface FilmSettings {
  seed: number;
  evalSteps: number | undefined;
  signal: AbortSignal | undefined;
}

function isPixels(frame: unknown): frame is Pixels {
  if (!isRecord(frame) || !(frame.data instanceof Uint8Array || frame.data instanceof Uint8ClampedArray)) return false;
  const { width, height, data } = frame as unknown as Pixels;
  return [width, height].every((side) => Number.isInteger(side) && side > 0) && data.length === 4 * width * height;
}

function encode(frame: unknown, name: string): Pick<Replay['frames'][number], 'kind' | 'content'> {
  if (typeof frame === 'string') return { kind: 'text', content: frame.slice(0, MAX_TEXT) };
  if (isPixels(frame)) return { kind: 'png', content: encodePng(frame, MAX_SIDE).toString('base64') };
  throw new TypeError(
    `${name}: render() must return text, or { width, height, data } with four bytes for each pixel, got ${show(frame)}`,
  );
}

/** Plays the first row. Every take of a run has the same seed, so that they can be compared. */
async function film(agent: Agent, env: VectorEnv, settings: FilmSettings, milliseconds: number): Promise<Replay> {
  const { seed, evalSteps, signal } = settings;
  const deadline = performance.now() + milliseconds;
  const limit = Math.min(evalSteps ?? Infinity, env.maxEpisodeSteps ?? Infinity);
  const stride = limit === Infinity ? 1 : Math.ceil(Math.min(limit, MAX_STEPS) / FRAMES);
  const actor = new Actor(agent.withStream(stream(seed, 'replay')).learner, env.numEnvs, true);
  let batch = await env.playOnce(episodeSeeds(1, seed, 'replay'));
  actor.startEpisode(0);
  const frames: Replay['frames'] = [];
  for (let step = 0, characters = 0; ; step++) {
    const whole = Boolean(batch.terminated[0] || batch.truncated[0]) || step === limit;
    const isCut = step === MAX_STEPS || characters > MAX_CHARACTERS || performance.now() > deadline || signal?.aborted;
    if (whole || isCut || step % stride === 0) {
      const frame = encode(await env.render?.(), env.name);
      frames.push({ ...frame, step, earned: batch.episodeReturns[0] });
      characters += frame.content.length;
    }
    if (whole || isCut) return { frames, whole };
    // A signal can only fire while the event loop has its turn.
    if (step % 32 === 31) await setImmediate();
    batch = await env.step(actor.act(batch.observations, batch.actionMasks));
  }
}

/** Records on a copy of `env`. A live one has no copy, and training must not find it changed. */
export function filmStage(kin: Agent, env: VectorEnv, settings: FilmSettings): Stage<MemberState> | undefined {
  if (!env.render) return undefined;
  return {
    lastOnly: !env.duplicate,
    patienceMs: 60_000,
    async perform(state, isLast) {
      const copy = await env.duplicate?.(1);
      try {
        return { replay: await film(kin.copy(state), copy ?? env, settings, isLast ? FINALE_MS : PAUSE_MS) };
      } finally {
        await copy?.close();
      }
    },
  };
}
