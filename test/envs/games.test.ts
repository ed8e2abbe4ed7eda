import { checkEnv, makeEnv } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { Breakout, PixelCatch, Recall, Snake } from '#envs/games/index.js';
import { Random } from '#src/core/random.js';

/** Plays one episode. Gives its observations, from the first to the last, and its rewards. */
function play(env: PixelCatch | Recall, seed: number, policy: (observation: number[]) => number) {
  const seen = [[...env.reset({ seed }).observation]];
  const rewards: number[] = [];
  for (let over = false; !over; ) {
    const { observation, reward, terminated } = env.step(policy(seen[seen.length - 1]));
    seen.push([...observation]);
    rewards.push(reward);
    over = terminated;
  }
  return { seen, rewards };
}

function meanReturn(env: PixelCatch | Recall, episodes: number, policy: (observation: number[]) => number): number {
  const rewards = Array.from({ length: episodes }, (_, seed) => play(env, seed, policy).rewards).flat();
  return rewards.reduce((sum, reward) => sum + reward) / episodes;
}

it.each(['PixelCatch-v0', 'Recall-v0', 'Breakout-v0', 'Snake-v0'])(
  '%s keeps the contract of an environment',
  async (id) => {
    expect(await checkEnv(await makeEnv(id))).toEqual({ ok: true, errors: [], warnings: [] });
  },
);

describe('PixelCatch', () => {
  it('shows a ball and a paddle as bytes, channel first, for 15 steps', () => {
    const env = new PixelCatch();
    expect(env.observationSpace).toMatchObject({ shape: [1, 16, 16], dtype: 'uint8' });
    const { seen, rewards } = play(env, 0, () => 1);
    expect(rewards).toHaveLength(15);
    for (const [step, pixels] of seen.slice(0, -1).entries()) {
      expect(pixels.filter(Boolean)).toEqual([255, 255, 255, 255]);
      expect(Math.floor(pixels.indexOf(255) / 16)).toBe(step);
    }
  });

  it.each([5, 8, 16, 21])('can always be won from one picture of size %i', (size) => {
    const chase = (pixels: number[]) => 1 + Math.sign((pixels.indexOf(255) % size) - (pixels.lastIndexOf(255) % size));
    expect(meanReturn(new PixelCatch({ size }), 500, chase)).toBe(1);
  });

  it('pays a random policy for 3 episodes in 16', () => {
    const random = new Random('policy');
    expect(Math.abs(meanReturn(new PixelCatch(), 2000, () => random.integer(3)) - 3 / 16)).toBeLessThan(0.03);
  });

  it('draws a restored state', () => {
    const env = new PixelCatch({ size: 5 });
    env.setState({ ...env.getState(), variables: [1, 3, 0] });
    expect(env.render()).toBe('.....\n...#.\n.....\n.....\n#....');
  });

  it('refuses bad options and actions', () => {
    expect(() => new PixelCatch({ size: 4 })).toThrow(/size must be at least 5/);
    expect(() => new PixelCatch({ sise: 8 } as never)).toThrow(/"size"/);
    expect(() => new PixelCatch().step(3)).toThrow(/an action is/);
  });
});

describe('Recall', () => {
  it.each([undefined, 0, 2])('shows a cue, blanks and a prompt whatever the agent does, with delay %s', (delay) => {
    const blanks = Array.from({ length: delay ?? 6 }, () => [0, 0, 0, 0, 0]);
    for (let seed = 0; seed < 10; seed++) {
      for (let action = 0; action < 4; action++) {
        const { seen, rewards } = play(new Recall({ delay }), seed, () => action);
        expect(seen[0].filter(Boolean)).toEqual([1]);
        expect(seen.slice(1, -1)).toEqual([...blanks, [0, 0, 0, 0, 1]]);
        expect(rewards).toEqual([0, ...blanks.map(() => 0), seen[0][action]]);
      }
    }
  });

  it.each([0, 1, 2, 3])('has cue %i in a quarter of its episodes', (cue) => {
    expect(Math.abs(meanReturn(new Recall(), 2000, () => cue) - 0.25)).toBeLessThan(0.03);
  });

  it('draws only what the agent sees', () => {
    const env = new Recall({ delay: 2 });
    let drawn = '';
    const { seen } = play(env, 0, () => {
      drawn += env.render();
      return 0;
    });
    expect(drawn).toBe(`${seen[0].indexOf(1)}..?`);
  });

  it('refuses bad options and actions', () => {
    expect(() => new Recall({ delay: -1 })).toThrow(/delay must be at least 0/);
    expect(() => new Recall().step(4)).toThrow(/an action is/);
  });
});

describe('Breakout', () => {
  it('ends at a miss, and pays a paddle that follows the ball for more than one wall', () => {
    const returnOf = (policy) => {
      const env = new Breakout();
      let [{ observation }, total] = [env.reset({ seed: 1 }), 0];
      for (let step = 0; step < 20_000; step++) {
        const result = env.step(policy(observation));
        [observation, total] = [result.observation, total + result.reward];
        if (result.terminated) break;
      }
      return total;
    };
    expect(returnOf(([x]) => (x > 0 ? 0 : 2))).toBe(0);
    expect(
      returnOf(([x, , speed, , paddle]) => 1 + Math.sign(Math.round(10 * (x + 0.12 * speed - paddle)))),
    ).toBeGreaterThan(18);
  });
});

describe('Snake', () => {
  it('hits the wall on its fourth step straight ahead', () => {
    for (let seed = 0; seed < 8; seed++) expect(play(new Snake(), seed, () => 1).rewards).toHaveLength(4);
  });

  it('finds food by what it observes, and grows by a cell for each', () => {
    const env = new Snake();
    const greedy = (view) => {
      const wanted = view[26] > 0 ? [1, 0, 2] : view[25] > 0 ? [2, 1, 0] : [0, 1, 2];
      return wanted.find((action) => !view[[11, 7, 13][action]]) ?? 1;
    };
    const eaten = play(env, 1, greedy).rewards.filter(Boolean).length;
    expect(eaten).toBeGreaterThan(5);
    expect(env.render().match(/[o@]/g)).toHaveLength(2 + eaten);
  });
});
