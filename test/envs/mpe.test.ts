import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { SimpleSpread } from '#envs/mpe/index.js';
import type { ParticleEnv } from '#envs/mpe/particle-env.js';
import { Random } from '#src/core/random.js';
import { baselines, MPE_TASKS, type MpeTask } from '../support/mpe-policies.js';
import { itMatchesRecording, readRecording, TASKS } from './mpe-recordings.js';

const folder = fileURLToPath(new URL('../fixtures/mpe', import.meta.url));

describe.each(TASKS)('%s, against a recording of mpe2', (task) => itMatchesRecording(folder, task));

it('has recorded collisions under both kinds of action', () => {
  for (const { agents, steps } of readRecording(folder, 'simple_spread').episodes.slice(0, 3)) {
    // Only a collision makes the agents' rewards differ.
    const unequal = steps.filter((step) => new Set(step.map(([, , reward]) => reward)).size > 1);
    expect(unequal.length, `${agents.length} agents`).toBeGreaterThan(0);
  }
});

function randomActions(env: ParticleEnv, random: Random) {
  return Object.fromEntries(env.possibleAgents.map((id) => [id, env.actionSpace[id].sample(random)]));
}

/** Everything seen over more than one episode, always with the same actions. */
function play(env: ParticleEnv): string[] {
  const random = new Random(0);
  return Array.from({ length: 40 }, () => {
    const result = env.step(randomActions(env, random));
    const seen = JSON.stringify(result);
    return result.truncated[env.possibleAgents[0]] ? seen + JSON.stringify(env.reset()) : seen;
  });
}

describe.each<[MpeTask, boolean, number, number]>([
  ['simple_speaker_listener', false, -81.7, -14.5],
  ['simple_speaker_listener', true, -70.3, -11.3],
  ['simple_spread', false, -80, -21.5],
  ['simple_spread', true, -75.3, -16.9],
])('%s with continuousActions %s', (task, continuousActions, random, scripted) => {
  const seeded = (seed: number) => {
    const env = new MPE_TASKS[task]({ continuousActions });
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

  it('continues from a state that went through JSON, into later episodes too', () => {
    const [original, copy] = [seeded(1), seeded(2)];
    play(original);
    copy.setState(JSON.parse(JSON.stringify(original.getState())));
    expect(play(copy)).toEqual(play(original));
  });

  it('draws a picture that follows the state', () => {
    const pixels = (seed: number) => {
      const frame = seeded(seed).render();
      return Buffer.from(typeof frame === 'string' ? [] : frame.data);
    };
    expect([pixels(0).equals(pixels(0)), pixels(0).equals(pixels(1))]).toEqual([true, false]);
  });

  it('refuses a state that is not its own', () => {
    const env = seeded(0);
    const state = env.getState();
    const wrong = [null, { ...state, variables: [0] }, { ...state, variables: state.variables.map(() => NaN) }];
    for (const each of wrong) expect(() => env.setState(each)).toThrow(/getState/);
  });

  it('refuses a malformed or missing action, names its agent and keeps its state', () => {
    const env = seeded(0);
    const state = env.getState();
    const id = env.possibleAgents[1];
    for (const action of continuousActions ? [0, [], [0, 0, NaN, 0, 0], null] : [-1, 5, 0.5, [0], undefined]) {
      const actions = { ...randomActions(env, new Random(0)), [id]: action as never };
      expect(() => env.step(actions)).toThrow(`an action of ${id} is`);
    }
    expect(env.getState()).toEqual(state);
  });

  it('has a scripted policy that is far better than a random one', () => {
    const found = baselines(task, { continuousActions });
    expect([found.random, found.scripted]).toBeAllClose([random, scripted], { absolute: 0.1 });
  });
});

describe('simple_spread', () => {
  const placed = (variables: number[]) => {
    const env = new SimpleSpread({ n: 2 });
    env.setState({ ...env.getState(), variables: [...variables, 0, 0, 0, 0, 0] });
    return env;
  };

  it('stays finite when two agents are on the same spot', () => {
    const { observation } = placed([0, 0, 0, 0, 1, 1, -1, -1]).step({ agent_0: 0, agent_1: 0 });
    expect(observation.agent_0.every(Number.isFinite)).toBe(true);
  });

  it('draws agents and landmarks where they are, with y pointing up', () => {
    const frame = placed([0.75, 0.75, 0, 0, -0.75, 0.75, 0, -1]).render();
    if (typeof frame === 'string') throw new Error('expected pixels');
    const pixel = (row: number, column: number) => [...frame.data.slice(4 * (row * frame.width + column))].slice(0, 4);
    expect([pixel(64, 192), pixel(64, 64), pixel(192, 192)]).toEqual([
      [89, 89, 217, 255],
      [64, 64, 64, 255],
      [255, 255, 255, 255],
    ]);
  });

  it.each([{ N: 3 }, { n: 0 }, { localRatio: 2 }, { maxCycles: 0 }, { continuous_actions: true }])(
    'refuses the options %o',
    (options) => expect(() => new SimpleSpread(options as never)).toThrow(Object.keys(options)[0]),
  );
});
