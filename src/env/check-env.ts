import { deepEqual } from '../core/equal.js';
import { count, isRecord, parseOptions, seedSchema, z } from '../core/options.js';
import { sha256 } from '../core/platform.js';
import { stream } from '../core/random.js';
import { messageOf } from '../core/text.js';
import { type EnvLike, usingEnv } from './build-env.js';
import { checkGame } from './check-game.js';
import { randomAction } from './random-action.js';
import { leavesOf, type Space } from './spaces.js';
import { placedAgentsOf, STATUS } from './team.js';
import type { VectorBatch, VectorEnv } from './vector-env.js';

export interface EnvReport {
  /** True when there are no errors. */
  ok: boolean;
  /** Violations of the environment's contract, which would stop or spoil training. */
  errors: string[];
  /** Behaviour that is allowed, but probably not intended. */
  warnings: string[];
}

const schema = z.strictObject({ steps: count.default(1000), seed: seedSchema.default(0) });

/**
 * Plays random legal actions. Returns each step's rewards and a hash of its observations. `inspect` sees each batch.
 */
async function playRandomly(
  env: VectorEnv,
  first: VectorBatch,
  steps: number,
  seed: number,
  inspect?: (batch: VectorBatch) => void,
) {
  const random = stream(seed, 'check');
  const history = [];
  const actions = new Float32Array(env.numEnvs * env.actionSpace.size);
  let batch = first;
  for (let step = 0; step < steps; step++) {
    inspect?.(batch);
    const observations = sha256.get()().update(batch.observations).digest('hex');
    for (let row = 0; row < env.numEnvs; row++) randomAction(env.actionSpace, batch.actionMasks, actions, row, random);
    batch = await env.step(actions);
    const ended = batch.terminated.some(Boolean) || batch.truncated.some(Boolean);
    history.push({ observations, rewards: batch.rewards.slice(), ended });
  }
  return history;
}

/** What is wrong with the observation at `start` of a flat batch, if anything. */
function describeBadElement(space: Space, flat: Float32Array, start: number, whose: string): string | undefined {
  let element = 0;
  for (const leaf of leavesOf(space)) {
    for (let i = 0; leaf.kind === 'Box' && i < leaf.size; i++) {
      const [value, low, high] = [flat[start + element + i], leaf.low[i], leaf.high[i]];
      const isOutside = value < Math.fround(low) || value > Math.fround(high);
      if (!isOutside && (Number.isInteger(value) || leaf.dtype.startsWith('float'))) continue;
      return `element ${element + i} of ${whose} observation was ${value}, ${isOutside ? `outside its bounds of ${low} to ${high}` : `which is no ${leaf.dtype}`}`;
    }
    element += leaf.size;
  }
  return undefined;
}

function describeBadObservation(env: VectorEnv, { observations }: VectorBatch): string | undefined {
  const agents = placedAgentsOf(env);
  for (let start = 0; start < observations.length; start += env.observationSpace.size) {
    const problems = agents
      ?.filter(({ at }) => observations[start + at.status + STATUS.acting])
      .map(({ id, at, observationSpace }) =>
        describeBadElement(observationSpace, observations, start + at.observation, `${id}'s`),
      ) ?? [describeBadElement(env.observationSpace, observations, start, 'an')];
    const problem = problems.find(Boolean);
    if (problem) return problem;
  }
  return undefined;
}

/** Whether `info` has a mask under Python's name, `action_mask`, and not under Finch's. */
function hasPythonMask(info: unknown, depth = 2): boolean {
  return (
    isRecord(info) &&
    !ArrayBuffer.isView(info) &&
    (('action_mask' in info && !('actionMask' in info)) ||
      (depth > 0 && Object.values(info).some((part) => hasPythonMask(part, depth - 1))))
  );
}

/**
 * Whether episodes continue identically after `setState`. Only steps up to the first episode's end are compared, since
 * a new seed takes over there.
 */
async function restoresState(env: VectorEnv, seed: number): Promise<boolean> {
  await playRandomly(env, await env.reset({ seed }), 3, seed);
  const saved = env.suspend();
  if (saved === undefined || !env.current) return true;
  const expected = await playRandomly(env, env.current, 20, seed);
  const batch = await env.reset({ seed: seed + 1 });
  env.restore(saved);
  const actual = await playRandomly(env, batch, 20, seed);
  const length = expected.findIndex((step) => step.ended) + 1 || expected.length;
  return deepEqual(expected.slice(0, length), actual.slice(0, length));
}

const MISNAMED_MASK = 'info has action_mask, which Finch does not read; call it actionMask';
const UNREPEATABLE =
  'the same seed and actions gave other results, so runs will not be repeatable; draw all randomness from the seed of reset()';

/** Plays an environment with random actions and reports where it breaks the contract. */
export async function checkEnv(env: EnvLike, options: { steps?: number; seed?: number } = {}): Promise<EnvReport> {
  const { steps, seed } = parseOptions('checkEnv', schema, options);
  const errors: string[] = [];
  const warnings: string[] = [];
  try {
    await usingEnv('checkEnv', env, async (vector) => {
      const [game] = (vector.players !== undefined && vector.games?.()) || [];
      if (game) {
        const inspect = (observation: Float32Array, info: unknown): void => {
          const bad = errors.length === 0 && describeBadElement(game.observationSpace, observation, 0, 'an');
          if (bad) errors.push(bad);
          if (hasPythonMask(info) && !warnings.includes(MISNAMED_MASK)) warnings.push(MISNAMED_MASK);
        };
        const check = { name: vector.name, limit: vector.maxEpisodeSteps, steps, seed, inspect };
        if (!(await checkGame(game, check, warnings))) warnings.push(UNREPEATABLE);
        return;
      }
      let problem: string | undefined;
      let hasMisnamedMask = false;
      const history = await playRandomly(vector, await vector.reset({ seed }), steps, seed, (batch) => {
        problem ??= describeBadObservation(vector, batch);
        hasMisnamedMask ||= hasPythonMask(batch.infos[0]);
      });
      if (hasMisnamedMask) warnings.push(MISNAMED_MASK);
      if (problem) errors.push(problem);
      if (!history.some((step) => step.ended))
        warnings.push(`no episode ended in ${steps} steps; if none ever does, set maxEpisodeSteps`);
      if (history.every((step) => step.rewards.every((reward) => reward === 0)))
        warnings.push(`every reward in ${steps} steps was 0`);

      const replayed = await playRandomly(vector, await vector.reset({ seed }), steps, seed);
      if (!deepEqual(history, replayed)) {
        warnings.push(UNREPEATABLE);
      } else if (!(await restoresState(vector, seed))) {
        errors.push(
          'after setState(getState()) the episode went on differently; the state must hold all that it depends on',
        );
      }
    });
  } catch (error) {
    errors.push(messageOf(error));
  }
  return { ok: errors.length === 0, errors, warnings };
}
