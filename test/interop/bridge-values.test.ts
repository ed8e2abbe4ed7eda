import { createPopulation, makeEnv, PPO, trainOnPolicy } from 'finch-rl';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { pettingzoo } from '#envs/python/index.js';
import { SMALL } from '../support/helpers.js';
import './bridge-support.js';

const GIVEN = 'gymnasium:bridge_envs:Given-v0';
const SWITCHES = 'spaces.MultiBinary(3)';
const MIXED =
  'spaces.Dict([("steer", spaces.Box(2, 3, (1, 2))), ("gear", spaces.Discrete(3, start=5)), ("arm", spaces.Tuple([spaces.Box(0, 1), spaces.MultiBinary(2)]))])';
// It keeps one child alive for the whole file.
const kept = await makeEnv(GIVEN);
afterAll(() => kept.close());

async function open(options) {
  const env = await makeEnv(GIVEN, { options, maxEpisodeSteps: 8 });
  onTestFinished(() => env.close());
  return env;
}

async function stepOnce(options) {
  const env = await open(options);
  await env.reset({ seed: 1 });
  return env.step(new Float32Array(env.actionSpace.size));
}

describe('masks', () => {
  it.each([
    [{ masks: '[steps == 0, True, False]' }, [0, 1, 0]],
    [{ masks: '[1, 1, 0]', info: "{'action_mask': np.int8([0, 1, 1])}" }, [0, 1, 0]],
    [{ actions: 'spaces.MultiDiscrete([2, 3])', masks: 'np.array([1, 0, 0, 1, 1], bool)' }, [1, 0, 0, 1, 1]],
    [{ actions: SWITCHES, masks: '[True, True, True, False, True, True]' }, [1, 0, 1]],
    [{ actions: SWITCHES, info: "{'action_mask': np.int8([2, 0, 2])}" }, [1, 0, 1]],
    [{ actions: SWITCHES, info: "{'action_mask': [True, False, True]}" }, [1, 0, 1]],
    [{ actions: MIXED, info: "{'action_mask': {'gear': [0, 1, 1], 'arm': (None, np.int8([0, 2]))}}" }, [0, 1, 0, 1, 1]],
    [
      {
        actions: MIXED,
        masks: "{'gear': [1, 1, 0], 'arm': [None, [1, 1, 1, 0]]}",
        info: "{'action_mask': {'gear': [0, 1, 1], 'steer': None}}",
      },
      [1, 0, 0, 1, 0],
    ],
  ])('%j allows %j', async (options, allowed) => {
    expect([...(await stepOnce(options)).actionMasks]).toEqual(allowed);
  });

  it.each(['terminated', 'truncated'])('action_masks() may fail once an episode is %s', async (ending) => {
    const batch = await stepOnce({ masks: '[[1, 0, 1]][steps]', [ending]: 'True' });
    expect([...batch.actionMasks]).toEqual([1, 0, 1]);
  });

  it.each([
    [
      { actions: SWITCHES, info: "{'action_mask': np.int8([2, 1, 0])}" },
      /action_mask\[1\] is 1: .* forces the switch on/,
    ],
    [{ actions: SWITCHES, info: "{'action_mask': [3, 0, 0]}" }, 'must be 0 for off or 2 for free, got 3'],
    [{ actions: SWITCHES, masks: '[1, 1, 0, 1, 1, 1]' }, 'at reset: action_masks() forbids switch 1 to be off'],
    [{ actions: SWITCHES, masks: '[1, 1, 1]' }, 'action_masks() has 3 values, but MultiBinary(3) needs 6'],
    [{ masks: 'None' }, 'action_masks() must be an array of numbers or booleans, got None'],
    [{ actions: 'spaces.Box(0, 1)', masks: '[1]' }, 'action_masks() applies to discrete actions'],
    [{ actions: MIXED, masks: '[1, 1, 1]' }, 'action_masks() must be a dict of masks for some of the parts'],
    [{ actions: MIXED, masks: "{'steer': [1]}" }, "action_masks()['steer'] applies to discrete actions"],
    [{ actions: MIXED, info: "{'action_mask': {'arm': [[2, 2]]}}" }, "['arm'] must be a tuple with a mask or None"],
  ])('%j is refused', (options, message) => expect(stepOnce(options)).rejects.toThrow(message));

  it("training plays mixed actions that are in Gymnasium's space and legal", async () => {
    const reward = `1 / int(${MIXED}.contains(action) and action['gear'] != 6 and not action['arm'][1][0])`;
    const env = await open({ actions: MIXED, masks: "{'gear': [1, 0, 1], 'arm': (None, [1, 0, 1, 1])}", reward });
    const pop = createPopulation(PPO, { env, size: 1, seed: 1, ...SMALL });
    const { stopReason } = await trainOnPolicy({ env, pop, maxSteps: 128, evoSteps: 128, workers: 0, verbose: false });
    expect(stopReason).toBe('maxSteps');
  });

  it('training plays no action that action_masks() forbids', async () => {
    const env = await open({ masks: '[True, False, True]', reward: '1 / (int(action) - 1)' });
    const pop = createPopulation(PPO, { env, size: 1, seed: 1, ...SMALL });
    const { stopReason } = await trainOnPolicy({ env, pop, maxSteps: 128, evoSteps: 128, workers: 0, verbose: false });
    expect(stopReason).toBe('maxSteps');
  });
});

describe('a wrong value is named, with its environment and step', () => {
  it.each([
    [{ reward: 'None' }, 'step() gave the reward None, which is not a finite'],
    [{ reward: "'1'" }, "step() gave the reward '1'"],
    [{ reward: 'np.ones(2)' }, 'step() gave the reward array([1., 1.])'],
    [{ reward: 'np.nan' }, 'step() gave the reward NaN'],
    [{ terminated: "'no'" }, "step() must give terminated as True or False, got 'no'"],
    [{ truncated: 'np.zeros(2, bool)' }, 'step() must give truncated as True or False'],
    [{ info: '[1]' }, 'info must be a dict, got [1]'],
    [{ observation: 'None' }, "observation lacks the part ['at'] of its space, got None"],
    [{ observation: "{'at': [0, 0]}" }, "observation lacks the part ['door']"],
    [{ observation: "{'at': [0, 0], 'door': 0}" }, 'observation.door must be a whole number from 1 to 2, got 0'],
    [{ observation: "{'at': [0, None], 'door': 1}" }, 'observation.at must be an array of numbers, got [0, None]'],
    [{ observation: "{'at': [0, [1]], 'door': 1}" }, 'observation.at must be an array of the shape (2,)'],
    [{ observation: "{'at': np.eye(2), 'door': 1}" }, 'observation.at has the shape (2, 2), but its space has (2,)'],
    [{ observation: "{'at': [0, np.inf], 'door': 1}" }, 'observation.at[1] must be a finite float32 number'],
  ])('%j', (options, message) =>
    expect(stepOnce(options)).rejects.toThrow(`${GIVEN}, at step 1 of an episode: ${message}`),
  );

  it('and with its agent', async () => {
    const env = await pettingzoo({ id: 'bridge_envs', options: { reward: [1, 2] } });
    onTestFinished(() => env.close());
    await env.reset({ seed: 1 });
    await expect(env.step({ masked: 2, 7: [0, 1] })).rejects.toThrow(
      'pettingzoo:bridge_envs, at step 1 of an episode: agent masked: step() gave the reward [1, 2]',
    );
  });
});
