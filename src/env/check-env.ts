import { isDeepStrictEqual } from 'node:util';
import { count, parseOptions, seedSchema, z } from '../core/options.js';
import { stream } from '../core/random.js';
import { messageOf } from '../core/text.js';
import { type EnvLike, usingEnv } from './build-env.js';
import { randomAction } from './random-action.js';
import { leavesOf, type Space } from './spaces.js';
import type { VectorBatch, VectorEnv } from './vector-env.js';

export interface EnvReport {
  /** True when there are no errors. */
  ok: boolean;
  /** Breaches of the contract, which would stop or spoil training. */
  errors: string[];
  /** What is allowed but probably not meant. */
  warnings: string[];
}

const schema = z.strictObject({ steps: count.default(1000), seed: seedSchema.default(0) });

/** Plays random legal actions and returns all that the environment showed. */
async function play(env: VectorEnv, first: VectorBatch, steps: number, seed: number) {
  const random = stream(seed, 'check');
  const seen = [];
  const actions = new Float32Array(env.numEnvs * env.actionSpace.size);
  let batch = first;
  for (let step = 0; step < steps; step++) {
    const observations = batch.observations.slice();
    for (let row = 0; row < env.numEnvs; row++) randomAction(env.actionSpace, batch.actionMasks, actions, row, random);
    batch = await env.step(actions);
    const ended = batch.terminated.some(Boolean) || batch.truncated.some(Boolean);
    seen.push({ observations, rewards: batch.rewards.slice(), ended });
  }
  return seen;
}

function outOfBounds(space: Space, batches: Float32Array[]): string | undefined {
  const bounds = leavesOf(space).flatMap((leaf) =>
    Array.from({ length: leaf.size }, (_, i) =>
      leaf.kind === 'Box' ? [leaf.low[i], leaf.high[i]] : [-Infinity, Infinity],
    ),
  );
  for (const batch of batches) {
    for (const [at, value] of batch.entries()) {
      const [low, high] = bounds[at % space.size];
      if (value < Math.fround(low) || value > Math.fround(high)) {
        return `element ${at % space.size} of an observation was ${value}, outside its bounds of ${low} to ${high}`;
      }
    }
  }
  return undefined;
}

/** Whether episodes go on the same after `setState`, compared until the first ends and a new seed takes over. */
async function restoresState(env: VectorEnv, seed: number): Promise<boolean> {
  await play(env, await env.reset({ seed }), 3, seed);
  const saved = env.suspend();
  if (saved === undefined || !env.current) return true;
  const expected = await play(env, env.current, 20, seed);
  const batch = await env.reset({ seed: seed + 1 });
  env.restore(saved);
  const actual = await play(env, batch, 20, seed);
  const length = expected.findIndex((step) => step.ended) + 1 || expected.length;
  return isDeepStrictEqual(expected.slice(0, length), actual.slice(0, length));
}

/** Plays an environment with random actions and reports where it breaks the contract. */
export async function checkEnv(env: EnvLike, options: { steps?: number; seed?: number } = {}): Promise<EnvReport> {
  const { steps, seed } = parseOptions('checkEnv', schema, options);
  const errors: string[] = [];
  const warnings: string[] = [];
  try {
    await usingEnv('checkEnv', env, async (vector) => {
      const seen = await play(vector, await vector.reset({ seed }), steps, seed);
      const stray = outOfBounds(
        vector.observationSpace,
        seen.map((step) => step.observations),
      );
      if (stray) errors.push(stray);
      if (!seen.some((step) => step.ended))
        warnings.push(`no episode ended in ${steps} steps; if none ever does, set maxEpisodeSteps`);
      if (seen.every((step) => step.rewards.every((reward) => reward === 0)))
        warnings.push(`every reward in ${steps} steps was 0`);

      const again = await play(vector, await vector.reset({ seed }), steps, seed);
      if (!isDeepStrictEqual(seen, again)) {
        warnings.push(
          'the same seed and actions gave other results, so runs will not be repeatable; draw all randomness from the seed of reset()',
        );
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
