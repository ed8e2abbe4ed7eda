import { Box, checkEnv, Dict, Discrete, MultiBinary, MultiDiscrete, makeEnv, Random, Tuple } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { readValue, writerFor } from '#src/env/flat.js';
import { spaceFromData, spaceToData } from '#src/env/space-data.js';
import Signs, { AsyncSigns, StatefulAgeing } from '../modules/envs.js';
import { moduleUrl } from '../support/helpers.js';
import { probe } from '../support/probes.js';

const stepping = (result, spaces = {}) =>
  probe({ ...spaces, start: () => ({ observation: [0] }), step: () => ({ observation: [0], reward: 1, ...result }) });

describe('spaces', () => {
  const nested = new Dict({
    z: new Tuple([new Discrete(3), new MultiBinary(2)]),
    a: new Box({ low: [0, -Infinity], high: [5, 3], dtype: 'int32' }),
    m: new MultiDiscrete([2, 7]),
  });

  it('round-trip their samples through a flat batch, and themselves through plain data', () => {
    const value = nested.sample(new Random(1));
    const flat = new Float32Array(1 + nested.size);
    writerFor(nested, 'value')(value, flat, 1);
    expect(readValue(nested, flat, 1)).toEqual(value);
    expect(spaceFromData(structuredClone(spaceToData(nested)))).toEqual(nested);
  });

  it('take a Box value nested or flat', () => {
    const write = writerFor(new Box({ low: 0, high: 9, shape: [2, 2] }), 'value');
    const out = new Float32Array(8);
    write([[1, 2], Uint8Array.of(3, 4)], out, 0);
    write([5, 6, 7, 8], out, 4);
    expect([...out]).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    expect(() => write([[1, 2, 3], [4]], out, 0)).toThrow(/does not have the shape/);
  });

  it.each([
    [() => new Discrete(0), /n must be at least 1/],
    [() => new Discrete(2.5), /n must be a whole number, got 2.5/],
    [() => new Box({ low: 0, high: 1 }), /give a shape/],
    [() => new Box({ low: [0, 2], high: [1, 1] }), /low 2 and high 1, at index 1/],
    [() => new Box({ low: [0], high: 1, shape: [2] }), /low has 1 values/],
    [() => new Box({ low: Number.NaN, high: 1, shape: [2] }), /low must be a number/],
    [() => new Box({ low: 0, high: 1, shap: [2] }), /Did you mean "shape"/],
    [() => new Dict({ a: 3 }), /spaces.a must be a space/],
  ])('refuse a wrong definition (%#)', (make, message) => expect(make).toThrow(message));
});

describe('a vectorised environment', () => {
  it('resets a finished row at once and reports its final observation, though the array is reused', async () => {
    const observation = [0];
    const set = (value) => Object.assign(observation, [value]);
    const task = probe({
      start: () => ({ observation: set(-1) }),
      step: (action, { time }) => ({ observation: set(time), reward: 2, terminated: action === 1 }),
    });
    const env = await makeEnv(task, { numEnvs: 3, maxEpisodeSteps: 2 });
    env.reset({ seed: 1 });
    env.step([0, 0, 1]);
    const batch = env.step([0, 1, 0]);
    expect([...batch.truncated]).toEqual([1, 0, 0]);
    expect([...batch.terminated]).toEqual([0, 1, 0]);
    expect([...batch.observations]).toEqual([-1, -1, 1]);
    expect([...batch.finalObservations.slice(0, 2)]).toEqual([2, 2]);
    expect([...batch.episodeReturns]).toEqual([4, 4, 2]);
  });

  it('gives the same batches for a sync and an async environment, and other ones for another seed', async () => {
    const play = async (Env, seed) => {
      const env = await makeEnv(Env, { numEnvs: 4, options: { length: 3 } });
      const seen = [...(await env.reset({ seed })).observations];
      for (let step = 0; step < 200; step++) seen.push(...(await env.step([0, 1, 0, 1])).observations);
      return seen;
    };
    const expected = await play(Signs, 1);
    expect(await play(AsyncSigns, 1)).toEqual(expected);
    expect(await play(Signs, 2)).not.toEqual(expected);
    expect(new Set(expected).size).toBe(expected.length);
  });

  it.each([
    [
      { observation: [Number.NaN] },
      /at step 1 of an episode: observation\[0\] must be a finite float32 number, got NaN/,
    ],
    [{ observation: [1e39] }, /observation\[0\] must be a finite/],
    [{ observation: [1, 2] }, /observation has 2 values, but Box\(-1, 1, shape \[1\], float32\) needs 1/],
    [{ observation: ['1'] }, /got '1'/],
    [{ reward: Number.NaN }, /the reward NaN/],
    [{ reward: [1] }, /the reward \[ 1 \]/],
    [{ terminated: undefined, done: true }, /Split "done" in two/],
    [{ info: { actionMask: [0, 0] } }, /leaves no legal action/],
    [{ info: { actionMask: [1, 1, 1] } }, /info.actionMask has 3 values/],
  ])('names a bad step: %o', async (result, message) => {
    const env = await makeEnv(stepping(result));
    env.reset();
    expect(() => env.step([0])).toThrow(message);
  });

  it('allows an empty mask where an episode ends, and no mask for Box actions', async () => {
    const ending = await makeEnv(stepping({ terminated: true, info: { actionMask: [0, 0] } }));
    ending.reset();
    expect([...ending.step([0]).actionMasks]).toEqual([1, 1]);
    const box = await makeEnv(
      stepping({ info: { actionMask: [1] } }, { actionSpace: new Box({ low: 0, high: 1, shape: [1] }) }),
    );
    box.reset();
    expect(() => box.step([0])).toThrow(/applies to discrete actions/);
  });

  it('refuses wrong use', async () => {
    const env = await makeEnv('CartPole-v1', { numEnvs: 2 });
    expect(() => env.step([0, 0])).toThrow(/call reset\(\) before step/);
    env.reset();
    expect(() => env.step([0])).toThrow(/takes 2 numbers/);
    await env.close();
    expect(() => env.reset()).toThrow(/is closed/);
  });
});

describe('makeEnv', () => {
  const one = new Signs();
  it.each([
    ['Cartpole-v0', {}, /Did you mean "CartPole-v1"/],
    ['CartPole-v1', { numEnv: 2 }, /Did you mean "numEnvs"/],
    ['CartPole-v1', { numEnvs: 0 }, /numEnvs must be at least 1/],
    ['Pendulum-v1', { options: { gravity: 1 } }, /unknown key "gravity"/],
    ['./nowhere.js', {}, /no module file at/],
    [moduleUrl('envs.js'), { exportName: 'Fawlty' }, /Did you mean "Faulty"/],
    [() => ({ reset() {} }), {}, /has no step\(\) method/],
    [() => ({ reset() {}, step() {}, observationSpace: { shape: [1] } }), {}, /observationSpace must be a space/],
    [() => one, { numEnvs: 2 }, /returned the same object twice/],
    [one, {}, /live environment cannot be copied/],
  ])('refuses %s with %o', (source, options, message) => expect(makeEnv(source, options)).rejects.toThrow(message));
});

describe('checkEnv', () => {
  it.each(['CartPole-v1', 'Acrobot-v1', 'MountainCar-v0', 'MountainCarContinuous-v0', 'Pendulum-v1'])(
    'passes %s',
    async (id) => {
      expect(await checkEnv(await makeEnv(id, { numEnvs: 2 }))).toEqual({ ok: true, errors: [], warnings: [] });
    },
  );

  class Forgetful extends StatefulAgeing {
    setState() {}
  }
  const unseeded = probe({
    start: () => ({ observation: [0] }),
    step: () => ({ observation: [0], reward: Math.random(), terminated: true }),
  });

  it.each([
    [stepping({ observation: [2] }), 'errors', /was 2, outside its bounds of -1 to 1/],
    [stepping({ reward: Number.NaN }), 'errors', /the reward NaN/],
    [{ reset() {} }, 'errors', /no step\(\) method/],
    [new Forgetful(), 'errors', /after setState\(getState\(\)\)/],
    [new StatefulAgeing(), 'warnings', /no episode ended/],
    [unseeded, 'warnings', /not be repeatable/],
  ])('reports a fault (%#)', async (env, kind, message) => {
    const report = await checkEnv(env);
    expect(report[kind]).toEqual([expect.stringMatching(message)]);
    expect(report.ok).toBe(kind === 'warnings');
  });
});
