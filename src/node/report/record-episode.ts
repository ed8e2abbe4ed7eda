import { setImmediate } from 'node:timers/promises';
import { createContext, Script } from 'node:vm';
import { Actor } from '../../agent/acting/actor.js';
import type { Agent } from '../../agent/agent.js';
import { episodeSeeds } from '../../agent/collecting/episodes.js';
import { isRecord } from '../../core/options.js';
import { stream } from '../../core/random.js';
import { show } from '../../core/text.js';
import type { VectorEnv } from '../../env/vector-env.js';
import type { Replay } from '../../tracking/report/data.js';
import { encodePng, type Pixels } from '../../tracking/report/png.js';

const MAX_STEPS = 1000;
/** An environment whose time limit is above this has steps skipped, down to one frame in `MAX_STEPS / FRAMES`. */
const FRAMES = 250;
const MAX_CHARACTERS = 3_000_000;
const MAX_TEXT = 20_000;
const MAX_SIDE = 640;

export interface RecordingSettings {
  seed: number;
  evalSteps: number | undefined;
  signal: AbortSignal;
  /** How long the recording may take. */
  milliseconds: number;
}

/** How long one call of the environment may keep the thread, which meanwhile answers no signal. */
const CALL_MS = 3000;
const caller = { script: new Script('call()'), context: createContext() };

/** Runs a function of the user's, and ends it if it does not return. Only a script can be ended, so it is called from one. */
function withinLimit<T>(name: string, call: () => T): T {
  try {
    return caller.script.runInContext(Object.assign(caller.context, { call }), { timeout: CALL_MS });
  } catch (error) {
    if ((error as NodeJS.ErrnoException)?.code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    throw new Error(`${name}() did not return within ${CALL_MS / 1000} s`);
  }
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

/** Plays and renders the first row. All the recordings of a run have the same seed, so that they can be compared. */
export async function recordEpisode(agent: Agent, env: VectorEnv, settings: RecordingSettings): Promise<Replay> {
  const { seed, evalSteps, signal, milliseconds } = settings;
  const deadline = performance.now() + milliseconds;
  const limit = Math.min(evalSteps ?? Infinity, env.maxEpisodeSteps ?? Infinity);
  const stride = limit === Infinity ? 1 : Math.ceil(Math.min(limit, MAX_STEPS) / FRAMES);
  const actor = new Actor(agent.withStream(stream(seed, 'replay')).learner, env.numEnvs, true);
  let batch = await withinLimit('reset', () => env.playOnce(episodeSeeds(1, seed, 'replay')));
  actor.startEpisode(0);
  const frames: Replay['frames'] = [];
  for (let step = 0, characters = 0; ; step++) {
    const whole = Boolean(batch.terminated[0] || batch.truncated[0]) || step === limit;
    const isCut = step === MAX_STEPS || characters > MAX_CHARACTERS || performance.now() > deadline || signal.aborted;
    if (whole || isCut || step % stride === 0) {
      const frame = encode(await withinLimit('render', () => env.render?.()), env.name);
      frames.push({ ...frame, step, earned: batch.episodeReturns[0] });
      characters += frame.content.length;
    }
    if (whole || isCut) return { frames, whole };
    // A signal can only fire while the event loop has its turn.
    if (step % 32 === 31) await setImmediate();
    const actions = actor.act(batch.observations, batch.actionMasks);
    batch = await withinLimit('step', () => env.step(actions));
  }
}
