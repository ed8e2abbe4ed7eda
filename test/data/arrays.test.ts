import { describe, expect, it } from 'vitest';
import { loadTransitions } from '#src/data/load.js';
import { Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple } from '#src/env/spaces.js';
import { captureWarnings } from '../support/helpers.js';
import { plain } from './support.js';

const box = (...shape) => new Box({ low: -2, high: 2, shape });
const env = { observationSpace: box(2), actionSpace: new Discrete(3) };
const load = async (source, options = { env }) => plain(await loadTransitions(source, options));
const pairs = (...values) => values.map((value) => [value, value + 0.5]);

/** Episodes of 3 rows (cut off), 1 (cut off), 2 (terminated) and 2 (the data ends). */
const steps = () => ({
  observations: pairs(0, 1, 2, 3, 4, 5, 6, 7),
  actions: [0, 1, 2, 0, 1, 2, 0, 1],
  rewards: [10, 11, 12, 13, 14, 15, 16, 17],
  terminals: [0, 0, 0, 0, 0, 1, 0, 0],
  timeouts: [0, 0, 1, 1, 0, 0, 0, 0],
});

const EXPECTED = {
  size: 5,
  episodes: 3,
  observations: pairs(0, 1, 4, 5, 6).flat(),
  actions: [0, 1, 1, 2, 0],
  rewards: [10, 11, 14, 15, 16],
  nextObservations: pairs(1, 2, 5, 5, 7).flat(),
  terminated: [0, 0, 0, 1, 0],
  truncated: [0, 1, 0, 0, 1],
};

function edited(key, row, value) {
  const source = steps();
  source[key][row] = value;
  return source;
}

describe('episodes', () => {
  it('are never crossed, and lose a cut-off row that has no successor', async () => {
    const source = steps();
    expect(await load(source)).toEqual(EXPECTED);
    expect(source).toEqual(steps());
  });

  it('keep every row with next observations, and end where those break off', async () => {
    const data = await load({ ...steps(), timeouts: undefined, next_observations: pairs(1, 9, 3, 4, 5, 6, 7, 8) });
    expect(data).toMatchObject({ size: 8, episodes: 3, nextObservations: pairs(1, 9, 3, 4, 5, 6, 7, 8).flat() });
    expect(data.truncated).toEqual([0, 1, 0, 0, 0, 0, 0, 1]);
  });

  it.each([
    ['dones that include timeouts', { terminals: undefined, dones: [0, 0, 1, 1, 0, 1, 0, 0] }],
    ['dones beside terminals', { timeouts: undefined, dones: [0, 0, 1, 1, 0, 1, 0, 0] }],
    ['both flags on one row', { timeouts: [0, 0, 1, 1, 0, 1, 0, 0] }],
    ['episode_terminals', { terminals: [0, 0, 0, 0, 1, 1, 0, 0], episode_terminals: [0, 0, 1, 1, 0, 1, 0, 1] }],
  ])('are read from %s', async (_, flags) => expect(await load({ ...steps(), ...flags })).toEqual(EXPECTED));
});

describe('columns', () => {
  it.each([{ env }, {}])('may be flat, typed, boolean or shaped [n, 1]', async (options) => {
    const { observations, actions, rewards, terminals, timeouts } = steps();
    const source = {
      observations: Float64Array.from(observations.flat()),
      actions: BigInt64Array.from(actions, BigInt),
      rewards: rewards.map((reward) => [reward]),
      terminated: terminals.map(Boolean),
      truncated: Uint8Array.from(timeouts),
      'infos/qpos': [],
    };
    expect(await load(source, options)).toEqual(EXPECTED);
  });

  it('join a Dict in the order of a flat batch, from rows or from columns', async () => {
    const observationSpace = new Dict({ z: new Discrete(9), a: new Tuple([box(2), new Discrete(9)]) });
    const rest = { actions: [0, 1], rewards: [0, 0], dones: [1, 1] };
    const rows = [
      { z: 1, a: [[2, 3], 4] },
      { a: [[6, 7], 8], z: 5 },
    ];
    for (const observations of [rows, { z: [1, 5], a: rows.map((row) => row.a) }]) {
      for (const options of [{}, { env: { ...env, observationSpace } }]) {
        expect((await load({ ...rest, observations }, options)).observations).toEqual([2, 3, 4, 1, 6, 7, 8, 5]);
      }
    }
    const wrong = (observations) => load({ ...rest, observations }, { env: { ...env, observationSpace } });
    await expect(wrong([rows[0], { z: 1 }])).rejects.toThrow('observations, row 1: { z: 1 } must have the parts');
    await expect(wrong({ z: [1, 5], b: [1, 2] })).rejects.toThrow('observations has the parts z, b, unlike Dict');
    await expect(wrong([rows[0], { ...rows[1], z: 9 }])).rejects.toThrow('observations, row 1, element 3: must be a');
  });

  it('keep their row numbers past the first block', async () => {
    const rows = 2 ** 19 + 10;
    const zeros = new Uint8Array(rows);
    const observations = Float32Array.from({ length: 2 * rows }, (_, i) => i);
    const source = { observations, actions: zeros, rewards: zeros, terminals: zeros };
    const { nextObservations } = await loadTransitions(source);
    expect(Buffer.compare(Buffer.from(nextObservations.slice().buffer), Buffer.from(observations.buffer, 8))).toBe(0);
    observations[2 * rows - 1] = Number.NaN;
    await expect(loadTransitions(source)).rejects.toThrow(`observations, row ${rows - 1}, element 1`);
  });
});

describe('masks', () => {
  const masks = steps().actions.map((action) => [0, 1, 2].map((choice) => choice === action));

  it('follow their rows', async () => {
    const data = await load({ ...steps(), masks });
    expect(data.actionMasks).toEqual([1, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0, 1, 1, 0, 0]);
    expect(data.nextActionMasks).toEqual([0, 1, 0, 0, 0, 1, 0, 0, 1, 1, 1, 1, 0, 1, 0]);
  });

  it('may allow nothing only after the last step', async () => {
    const source = (row) => ({ ...steps(), masks, nextActionMasks: masks.with(row, [0, 0, 0]) });
    expect((await load(source(5))).nextActionMasks.slice(9, 12)).toEqual([1, 1, 1]);
    await expect(load(source(4))).rejects.toThrow('nextActionMasks, row 4: leaves no legal action');
  });

  it.each([
    [new MultiDiscrete([2, 3]), [1, 2], [0, 1, 0, 0, 1], [0, 1, 1, 1, 0]],
    [new MultiBinary(2), [0, 1], [0, 1], [1, 0]],
  ])('must allow the action, for %s', async (actionSpace, action, good, bad) => {
    const source = { observations: pairs(0, 1), actions: [action, action], rewards: [0, 0], dones: [0, 1] };
    const loading = load({ ...source, masks: [good, bad] }, { env: { ...env, actionSpace } });
    await expect(loading).rejects.toThrow("actions, row 1: the row's action mask forbids");
  });

  it('are not mistaken for 1 - terminals', async () => {
    const warnings = captureWarnings();
    expect(await load({ ...steps(), masks: [1, 1, 1, 1, 1, 0, 1, 1] })).toEqual(EXPECTED);
    expect(warnings).toEqual([expect.stringContaining('not an action mask')]);
  });
});

describe('a result passed in again', () => {
  it('is handed back uncopied', async () => {
    const data = await loadTransitions(steps());
    expect(await loadTransitions(data, { env })).toBe(data);
  });

  it.each([
    ['rewards', Number.NaN, 'rewards, row 2: must be a finite'],
    ['actions', 3, 'actions, row 2: must be a whole number'],
    ['terminated', 2, 'terminated, row 2: must be 0, 1'],
  ])('has its %s checked', async (key, value, message) => {
    const data = await loadTransitions(steps());
    data[key][2] = value;
    await expect(load(data)).rejects.toThrow(message);
  });
});

describe('bad input', () => {
  it.each([
    [{ ...steps(), rewards: undefined }, 'the key "rewards" is missing. Found: observations, actions'],
    [{ ...steps(), terminals: undefined }, 'the key "terminals"'],
    [{ ...steps(), timeout: [] }, 'unknown key "timeout". Did you mean "timeouts"?'],
    [{ ...steps(), terminated: [] }, '"terminals" and "terminated" mean the same'],
    [{ ...steps(), actions: [0, 1] }, 'actions has 2 rows, but rewards has 8: they part at row 2'],
    [{ ...steps(), observations: new Float32Array(14) }, 'observations has 7 rows, but rewards has 8'],
    [{ ...steps(), observations: new Float32Array(15) }, 'observations has 15 values, but 8 rows'],
    [{ ...steps(), observations: new Float32Array(24) }, 'observations, row 0: the shape [3] does not fit Box'],
    [{ ...steps(), rewards: pairs(0, 1, 2, 3, 4, 5, 6, 7) }, 'rewards, row 0: 2 values, but it must have 1'],
    [{ ...steps(), actions: 'left' }, "actions must be an array, got 'left'"],
    [{ ...steps(), masks: new Uint8Array(16) }, 'masks, row 0: 2 values, but a mask for Discrete(3) has 3'],
    [{ ...steps(), actionSpace: new Discrete(4) }, 'The actionSpace of the dataset is Discrete(4)'],
    [edited('observations', 3, [0]), 'observations, row 3: 1 values, but row 0 has 2'],
    [edited('observations', 3, [0, Number.NaN]), 'observations, row 3, element 1: must be a finite float32 number'],
    [edited('rewards', 4, 1e39), 'rewards, row 4: must be a finite float32 number, got 1e+39'],
    [edited('rewards', 4, null), 'rewards, row 4: must be a finite float32 number, got null'],
    [edited('rewards', 4, '1'), "rewards, row 4: must be a finite float32 number, got '1'"],
    [edited('actions', 6, 3), 'actions, row 6: must be a whole number from 0 to 2 for Discrete(3), got 3'],
    [edited('actions', 6, 0.5), 'actions, row 6: must be a whole number'],
    [edited('terminals', 1, 0.5), 'terminals, row 1: must be 0, 1, true or false, got 0.5'],
    [{ observations: [], actions: [], rewards: [], terminals: [] }, 'it holds no transitions'],
    [{ observations: pairs(0), actions: [0], rewards: [0], terminals: [0] }, 'no next observation'],
    [[1, 2], 'the dataset must be a path'],
    [Promise.resolve(), 'is a promise'],
  ])('is refused: case %#', (source, message) => expect(load(source)).rejects.toThrow(message));

  it('includes channels on the wrong side', async () => {
    const source = { observations: [pairs(0, 1, 2)], actions: [0], rewards: [0], terminals: [1] };
    const loading = (space) => load(source, { env: { ...env, observationSpace: space } });
    await expect(loading(box(2, 3))).rejects.toThrow('the shape [3, 2] does not fit');
    expect((await loading(box(3, 2))).size).toBe(1);
  });

  it('includes actions outside a Box by more than rounding', async () => {
    const options = { env: { ...env, actionSpace: box(1) } };
    expect((await load(edited('actions', 1, 2.000001), options)).size).toBe(5);
    await expect(load(edited('actions', 1, -2.01), options)).rejects.toThrow(/row 1: -2.01 lies outside Box.*clip/);
  });
});

it('stops when its signal aborts', async () => {
  const controller = new AbortController();
  const loading = loadTransitions(steps(), { signal: controller.signal });
  controller.abort('enough');
  await expect(loading).rejects.toBe('enough');
});
