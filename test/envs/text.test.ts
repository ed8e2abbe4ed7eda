import { calculator, FrozenLakeEnv, GuessNumberEnv, ToolEnv } from 'finch-rl';
import { describe, expect, it } from 'vitest';

describe('the calculator', () => {
  it.each([
    ['2 + 3 * (4 - 1)', '11'],
    ['-2^2 + 2**3**2', '508'],
    ['0.1 + .2', '0.3'],
    ['10 - 4 - 3', '3'],
    ['7 % 4 ÷ 2 × 1e3', '1500'],
  ])('gives %s = %s', (expression, value) => expect(calculator.run({ expression })).toBe(value));

  it.each(['process.exit(1)', '1 +', '(1', '1 2', '1/0', '', '('.repeat(10_000)])('refuses case %#', (expression) => {
    expect(() => calculator.run({ expression })).toThrow(/not expected|ends too early|not a finite|longer than/);
  });
});

describe('ToolEnv', () => {
  const broken = { name: 'broken', description: '', parameters: {}, run: async () => JSON.parse('{') };
  const env = new ToolEnv({ question: 'What is 6 * 7?', answer: '42' }, { tools: [calculator, broken] });
  const call = (json) => `<tool_call>${json}</tool_call>`;

  it.each([
    [call('{"name": "calculator", "arguments": {"expression": "6*7"}}'), /^42$/],
    ['{"name": "calculator", "parameters": "{\\"expression\\": \\"6*7\\"}"}', /^42$/],
    [call('calculator(6*7)'), /^Error: the tool call is not valid JSON/],
    ['<tool_call>{"name": "calculator"', /^Error: .* no <\/tool_call>/],
    [call('{"arguments": {}}'), /^Error: a tool call needs a name/],
    [call('{"name": "calculater"}'), /^Error: .*Did you mean "calculator"/],
    [call('{"name": "constructor"}'), /^Error: there is no such tool/],
    [call('{"name": "calculator", "arguments": {"expression": 5}}'), /^Error: calculator: expression must be a string/],
    [call('{"name": "broken"}'), /^Error: .*JSON/],
  ])('answers %s', async (text, content) => {
    expect(await env.step(text)).toEqual({
      observation: [expect.objectContaining({ role: 'tool', content: expect.stringMatching(content) })],
    });
  });

  it('runs several calls, and scores a turn without one', async () => {
    const { observation } = await env.step(
      [1, 2].map((i) => call(`{"name": "calculator", "arguments": {"expression": "${i}"}}`)).join('\n'),
    );
    expect(observation.map(({ content }) => content)).toEqual(['1', '2']);
    expect([await env.step('It is 42.'), await env.step('41')]).toEqual(
      [1, 0].map((reward) => ({ reward, done: true })),
    );
  });
});

it('GuessNumberEnv is won by halving, and lost after its guesses', () => {
  const secrets = new Set();
  for (let seed = 0; seed < 50; seed++) {
    const env = new GuessNumberEnv({ low: '11', high: '17' });
    expect(env.reset({ seed }).observation).toMatch(/from 11 to 17/);
    let guess = 14;
    for (let [stride, step] = [2, env.step('14, surely')]; step.reward === 0; stride /= 2) {
      expect(step.done).toBe(false);
      guess += step.observation === 'Higher.' ? stride : -stride;
      step = env.step(`${guess} or 99`);
    }
    secrets.add(guess);
  }
  expect(secrets.size).toBe(7);
  const env = new GuessNumberEnv({ secret: 2 }, { guesses: 1 });
  env.reset({ seed: 0 });
  expect(env.step('no idea')).toEqual({ observation: 'Say a number.', reward: 0, done: true });
  expect(() => new GuessNumberEnv({ secret: 20 })).toThrow(/low ≤ secret ≤ high/);
});

describe('FrozenLakeEnv', () => {
  const play = (moves, args = {}, seed = 0) => {
    const env = new FrozenLakeEnv({ map: ['FFF', 'FSH', 'FGF'] }, args);
    env.reset({ seed });
    return moves.map((move) => env.step(move)).at(-1);
  };

  it('moves, stops at the shore, and ends in a hole or at the goal', () => {
    expect(play(['Up!', 'not down, but up', 'hm'])).toEqual({ observation: 'Answer up, down, left or right.' });
    expect(play(['Up!', 'not down, but up', 'left'])).toEqual({
      observation: 'P _ _\n_ _ O\n_ G _',
      reward: 0,
      done: false,
    });
    expect([play(['right']), play(['down'])]).toMatchObject([0, 1].map((reward) => ({ reward, done: true })));
  });

  it('slips to either side a third of the time each, and never backwards', () => {
    const places = Array.from({ length: 600 }, (_, seed) =>
      play(['down'], { isSlippery: true }, seed).observation.replace(/\s/g, '').indexOf('P'),
    );
    expect([3, 5, 7, 1].map((place) => places.filter((found) => found === place).length / 600)).toBeAllClose(
      [1 / 3, 1 / 3, 1 / 3, 0],
      { absolute: 0.06 },
    );
  });

  it('makes a lake that can be crossed from each seed', () => {
    const lakes = Array.from({ length: 30 }, (_, seed) =>
      new FrozenLakeEnv({ seed }, { size: 5, p: 0.2 }).reset({ seed: 0 }).observation.split('\n').slice(1),
    );
    const crosses = (lake, row, column) =>
      lake[row]?.[column] === 'G' ||
      (/[P_]/.test(lake[row]?.[column] ?? '') && (crosses(lake, row + 1, column) || crosses(lake, row, column + 2)));
    expect(lakes.every((lake) => crosses(lake, 0, 0))).toBe(true);
    expect(new Set(lakes.map(String)).size).toBe(30);
  });
});
