import { describe, expect, it } from 'vitest';
import { Random } from '#src/core/random.js';
import { Discrete } from '#src/env/spaces.js';
import { type Action, type ClassicEnv, create, IDS } from './recordings.js';

function randomAction({ actionSpace }: ClassicEnv, random: Random): Action {
  return actionSpace instanceof Discrete ? random.integer(actionSpace.n) : [random.uniform(-1, 1)];
}

/** Everything seen over several short episodes, always with the same actions. */
function play(env: ClassicEnv): number[] {
  const random = new Random(0);
  const seen: number[] = [];
  for (let step = 1; step <= 100; step++) {
    const { observation, reward, terminated } = env.step(randomAction(env, random));
    seen.push(...observation, reward);
    if (terminated || step % 30 === 0) seen.push(...env.reset().observation);
  }
  return seen;
}

describe.each(IDS)('%s', (id) => {
  const seeded = (seed: number) => {
    const env = create(id);
    env.reset({ seed });
    return env;
  };

  it('repeats every episode after a seeded reset, whatever came before', () => {
    const used = seeded(5);
    play(used);
    used.reset({ seed: 0 });
    expect(play(used)).toEqual(play(seeded(0)));
    expect(play(seeded(1))).not.toEqual(play(seeded(0)));
  });

  it('starts each unseeded episode somewhere new', () => {
    const env = seeded(0);
    const starts = [env, env, env, create(id), create(id)].map((each) => String(each.reset().observation));
    expect(new Set(starts).size).toBe(5);
  });

  it('continues from a state that went through JSON, into later episodes too', () => {
    const original = seeded(1);
    play(original);
    const state = original.getState();
    const expected = play(original);

    const copy = seeded(2);
    copy.setState(JSON.parse(JSON.stringify(state)));
    expect(play(copy)).toEqual(expected);
  });

  it('refuses a state that is not its own', () => {
    const env = seeded(0);
    const { variables, random } = env.getState();
    const wrong = [null, { variables }, { variables: [0], random }, { variables: variables.map(() => NaN), random }];
    for (const state of wrong) expect(() => env.setState(state)).toThrow(/getState/);
  });

  it('reuses its result and its observation array', () => {
    const env = seeded(0);
    const action = randomAction(env, new Random(0));
    const first = env.step(action);
    const { observation } = first;
    expect(env.step(action)).toBe(first);
    expect(first.observation).toBe(observation);
  });

  it('refuses a malformed action and keeps its state', () => {
    const env = seeded(0);
    const state = env.getState();
    const { actionSpace } = env;
    const wrong = actionSpace instanceof Discrete ? [-1, actionSpace.n, 0.5, NaN, [0]] : [0, [], [0, 0], [NaN]];
    for (const action of wrong) expect(() => env.step(action)).toThrow(/an action is/);
    expect(env.getState()).toEqual(state);
  });

  it('names an unknown option', () => {
    expect(() => create(id, { friction: 1 })).toThrow(/friction/);
  });
});
