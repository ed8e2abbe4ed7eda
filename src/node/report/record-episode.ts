import { setImmediate } from 'node:timers/promises';
import { createContext, Script } from 'node:vm';
import { Actor } from '../../agent/acting/actor.js';
import type { Agent } from '../../agent/agent.js';
import { episodeSeeds } from '../../agent/collecting/episodes.js';
import { isRecord } from '../../core/options.js';
import type { MaybePromise } from '../../core/promise.js';
import { SEED_LIMIT, stream } from '../../core/random.js';
import { show } from '../../core/text.js';
import type { VectorBatch, VectorEnv } from '../../env/vector-env.js';
import { AgentMover } from '../../games/movers.js';
import { tablesOf } from '../../games/table.js';
import type { Replay } from '../../tracking/report/data.js';
import { encodePng, type Pixels } from '../../tracking/report/png.js';

const MAX_STEPS = 1000;
/** An environment whose time limit is above this has steps skipped, down to one frame in `MAX_STEPS / FRAMES`. */
const FRAMES = 250;
const MAX_CHARACTERS = 3_000_000;
const MAX_TEXT = 20_000;
const MAX_SIDE = 640;

interface RecordingSettings {
  seed: number;
  evalSteps: number | undefined;
  selfPlay: boolean | undefined;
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

/** What the `render()` of the environment `name` gave, if that is a frame. */
export function checkedFrame(frame: unknown, name: string): string | Pixels {
  if (typeof frame === 'string' || isPixels(frame)) return frame;
  throw new TypeError(
    `${name}: render() must return text, or { width, height, data } with four bytes for each pixel, got ${show(frame)}`,
  );
}

function encode(frame: string | Pixels): Pick<Replay['frames'][number], 'kind' | 'content'> {
  if (typeof frame === 'string') return { kind: 'text', content: frame.slice(0, MAX_TEXT) };
  return { kind: 'png', content: encodePng(frame, MAX_SIDE).toString('base64') };
}

/** An episode or a game in the first row, as the recorder steps through it. */
export interface Playback {
  reset(): MaybePromise<void>;
  /** Chooses the next action, and gives the call of the environment that takes it. */
  choose(): () => MaybePromise<void>;
  /** Whether the episode is over, and its return so far. */
  status(): { isOver: boolean; earned: number };
}

/** `seed` is the one that the environment is reset with. */
export function episodeOf(agent: Agent, env: VectorEnv, seed: number): Playback {
  const actor = new Actor(agent.learner, env.numEnvs, true);
  let batch: VectorBatch;
  return {
    async reset() {
      batch = await env.playOnce([seed]);
      actor.startEpisode(0);
    },
    choose() {
      const actions = actor.act(batch.observations, batch.actionMasks);
      return async () => {
        batch = await env.step(actions);
      };
    },
    status: () => ({ isOver: Boolean(batch.terminated[0] || batch.truncated[0]), earned: batch.episodeReturns[0] }),
  };
}

/** The agent takes every seat. */
export function gameOf(agent: Agent, env: VectorEnv, seed: number): Playback {
  const [table] = tablesOf('the report', env);
  const mover = new AgentMover(agent, !table.game.hiddenInformation);
  return {
    reset: () => table.reset(stream(seed, 'replayed game').integer(SEED_LIMIT)),
    choose() {
      mover.choose([table]);
      return () => table.move();
    },
    status: () => ({ isOver: table.isOver, earned: table.returns[0] }),
  };
}

/** Plays and renders the first row. All the recordings of a run have the same seed, so that they can be compared. */
export async function recordEpisode(agent: Agent, env: VectorEnv, settings: RecordingSettings): Promise<Replay> {
  const { seed, evalSteps, selfPlay, signal, milliseconds } = settings;
  const deadline = performance.now() + milliseconds;
  // A game's table applies the time limit itself, and no move is skipped.
  const limit = selfPlay ? Infinity : Math.min(evalSteps ?? Infinity, env.maxEpisodeSteps ?? Infinity);
  const stride = limit === Infinity ? 1 : Math.ceil(Math.min(limit, MAX_STEPS) / FRAMES);
  const player = agent.withStream(stream(seed, 'replay'));
  const playback = selfPlay ? gameOf(player, env, seed) : episodeOf(player, env, episodeSeeds(1, seed, 'replay')[0]);
  await withinLimit('reset', playback.reset);
  const frames: Replay['frames'] = [];
  for (let step = 0, characters = 0; ; step++) {
    const { isOver, earned } = playback.status();
    const whole = isOver || step === limit;
    const isCut = step === MAX_STEPS || characters > MAX_CHARACTERS || performance.now() > deadline || signal.aborted;
    if (whole || isCut || step % stride === 0) {
      const frame = encode(checkedFrame(await withinLimit('render', () => env.render?.()), env.name));
      frames.push({ ...frame, step, earned });
      characters += frame.content.length;
    }
    if (whole || isCut) return { frames, whole };
    // A signal can only fire while the event loop has its turn.
    if (step % 32 === 31) await setImmediate();
    await withinLimit('step', playback.choose());
  }
}
