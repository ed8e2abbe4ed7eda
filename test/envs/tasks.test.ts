import fc from 'fast-check';
import { gsm8kReward, makeTask } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { exactReward } from '#envs/tasks/exact.js';
import { evaluatesTo } from '#envs/tasks/expression.js';

const NAMES = ['arithmetic', 'countdown', 'letter-counting', 'sorting'];
const SMALL = { trainSize: 1, testSize: 1 };

/** JavaScript's own arithmetic, as a reference that shares nothing with the tasks. */
const compute = (expression) => new Function(`return ${expression}`)() + 0;

const SOLVED = {
  arithmetic: ({ question, answer }) => compute(question.slice('What is '.length, -1)) === Number(answer),
  countdown: ({ question, answer, numbers, target }) =>
    Math.abs(compute(answer) - target) < 1e-9 && String(question.match(/\d+/g)) === String([target, ...numbers]),
  'letter-counting': ({ question, answer }) => {
    const [, letter, , text] = question.split('"');
    return text.split(letter).length - 1 === Number(answer);
  },
  sorting: ({ question, answer }) =>
    answer ===
    question
      .match(/-?\d+/g)
      .sort((a, b) => a - b)
      .join(', '),
};

function marker(name, row) {
  const { rewardFn } = makeTask(name, SMALL);
  return (completion) => rewardFn(completion, row.answer, row.question, row);
}

function expectMarks(mark, right, wrong) {
  expect(right.filter((completion) => mark(completion) !== 1)).toEqual([]);
  expect(wrong.filter((completion) => mark(completion) !== 0)).toEqual([]);
}

describe.each(NAMES)('%s', (name) => {
  it.each([1, 2, 3, 4, 5])('has distinct, correct questions that no trick answers, at difficulty %i', (difficulty) => {
    const { trainDataset, testDataset, rewardFn } = makeTask(name, { difficulty });
    expect([trainDataset.length, testDataset.length]).toEqual([500, 200]);
    expect(new Set([...trainDataset, ...testDataset].map((row) => row.question)).size).toBe(700);
    const score = (reply) => testDataset.filter((row) => rewardFn(reply(row), row.answer, row.question, row)).length;
    expect(testDataset.filter((row) => !SOLVED[name](row)).rows).toEqual([]);
    expect(score((row) => row.answer)).toBe(200);
    expect(score((row) => `${row.question}\nIt is <answer>${row.answer}</answer>`)).toBe(200);
    expect(score((row) => row.question)).toBe(0);
    expect(score((row) => row.question.toLowerCase().slice(0, -1))).toBe(0);
    expect(score(() => '0, 1, 2, 3, 4, 5, 6, 7, 8, 9')).toBe(0);
    expect(score(() => '1')).toBeLessThan(70);
  });

  it('depends on the seed, and its test questions not on trainSize', () => {
    const test = (options) => makeTask(name, { testSize: 5, trainSize: 5, ...options }).testDataset.rows;
    expect(test({ seed: 1, trainSize: 50 })).toEqual(test({ seed: 1 }));
    expect(test({ seed: 2 })).not.toEqual(test({ seed: 1 }));
  });

  it('marks huge and hostile text quickly', () => {
    const mark = marker(name, { question: 'Q?', answer: '123', numbers: [3, 5], target: 123 });
    const pieces = [
      '(',
      '1',
      '1 ',
      '1+',
      '-',
      ' ',
      '\n',
      '0',
      '1,',
      '\\boxed{',
      '\\frac{',
      '<answer>',
      '#',
      '1.',
      ') ',
    ];
    const start = performance.now();
    for (const piece of pieces) {
      for (const times of [1900 / piece.length, 100_000]) expect(mark(`3 + ${piece.repeat(times)}5 x`)).toBe(0);
    }
    expect(performance.now() - start).toBeLessThan(3000);
    const text = fc.string({ unit: fc.constantFrom(...pieces, '3', '5', '*', '/', '=', '}', 'e') });
    fc.assert(
      fc.property(text, (completion) => [0, 1].includes(mark(completion))),
      { seed: 1, numRuns: 300 },
    );
  });
});

it('makeTask names what is wrong', () => {
  expect(() => makeTask('arithmatic')).toThrow('Did you mean "arithmetic"?');
  expect(() => makeTask('sorting', { difficulty: 6 })).toThrow('difficulty must be at most 5, got 6');
  expect(() => makeTask('sorting', { size: 6 })).toThrow('unknown key "size"');
  expect(makeTask('arithmetic', { trainSize: 750 }).trainDataset.length).toBe(750);
  expect(() => makeTask('arithmetic', { trainSize: 751 })).toThrow('has 950 distinct questions at difficulty 1');
  expect(() => makeTask('countdown', SMALL).rewardFn('1 + 2', '1 + 2')).toThrow('needs the row');
});

it('arithmetic reads the final number', () => {
  expectMarks(
    marker('arithmetic', { question: 'What is 0 + 7?', answer: '7' }),
    [
      ...['7', ' 7.', '7.0', '**7**', '0 + 7 = 7', '7 = 0 + 7', 'The sum of 0 and 7 is 7!', '0 + 7\n7', 'So...7'],
      ...['<ANSWER> 7 </ANSWER> in 2 steps', '<answer>7', '$\\boxed{\\text{7}}$ of 9', '#### 7\nNext: 3', 'Sum - 7'],
      ...['#### Step 1\nIt is 7', '#### 1. Add\nIt is 7', '\\boxed{6} No: \\boxed{7}', '7\nWhat is 0 + 7?', '7, 7'],
    ],
    [
      ...['', '17', '-7', '7.5', '0.7', '.7', '1,007', '0 + 7', '0 plus 7', 'Add 0 and 7.', '6 or 7', '7 or 6', '1/7'],
      ...['5\n6\n7', '<answer>5 6 7</answer>', '<answer></answer> 7', '7 \\boxed{8}', '\\boxed{\\frac{1}{7}}', '2^7'],
      ...['7^2', '7e3', '1e7', '1.2.7', '\\boxed{7} \\boxed{8}', `1${'0'.repeat(3000)}7`],
    ],
  );
});

it('letter counting also reads words', () => {
  expectMarks(
    marker('letter-counting', { question: 'How many?', answer: '2' }),
    ['It appears twice.', 'Two', '2 times, each one early'],
    ['once or twice', 'network', 'one, two, three'],
  );
});

it('sorting reads the last list', () => {
  expectMarks(
    marker('sorting', { question: 'Sort: 5, -2, 9.', answer: '-2, 5, 9', numbers: [5, -2, 9] }),
    [
      ...[
        '[-2,5,9]',
        '-2 5 9',
        '-2, 5, and 9. That is 3 numbers.',
        '−2 < 5 < 9',
        '1. -2\n2. 5\n3. 9',
        '- -2\n- 5\n- 9',
      ],
      ...['5, -2, 9 -> -2, 5, 9', '5, -2, 9 sorted is -2, 5, 9'],
    ],
    ['5, -2, 9', '2, 5, 9', '-2, 5', '-2, 5, 9, 10', '-2, 5, 9.5', '[9, 5, -2] or [-2, 5, 9]', '-2, 9, 5\n-2, 5, 9'],
  );
});

describe('countdown', () => {
  it('takes any solution that uses each number once', () => {
    expectMarks(
      marker('countdown', { question: 'Make 22.', answer: '3 * 5 + 7', numbers: [3, 5, 7], target: 22 }),
      [
        ...['7+5*3', '(5 × 3) + 7 = 22.', '22 = 3 x 5 + 7', '3*5+7 = 15+7 = 22', '**3*5+7**', '- 7 + 3(5)', '7 - -3*5'],
        ...['\\boxed{3 \\times 5 + 7}', '3+5+7 = 15\n3*5+7 = 22', '3*5+7 (each once)', 'It is 3*5+7!', '\\(3*5+7\\)'],
      ],
      [
        ...['22', '15 + 7', '3+5+7 = 22', '3*5+7*1', '3*5+7+3-3', '3*(5+7)', '3*5+7)', '(3*5+7', '3*5+7.5', '0.3*5+7'],
        ...['3*5+7^2', '3+5+7, 3*5-7, 3*5+7', '3*5+7\n3+5+7', '3*5+7+', 'process.exit(3*5-7)'],
      ],
    );
  });

  it('is exact', () => {
    expect(evaluatesTo('8 / (3 - 8 / 3)', 24)).toBe(true);
    expect(evaluatesTo('7 / 2', 3)).toBe(false);
    expect(evaluatesTo('12 / 2 / 3 - 1 - 1', 0)).toBe(true);
    expect(evaluatesTo('4 + 1 / (2 / (3 - 3))', 4)).toBe(false);
    expect(evaluatesTo('100000000000000000001 / 100000000000000000000', 1)).toBe(false);
  });
});

it('gsm8kReward compares final numbers', () => {
  for (const answer of ['She has 600 * 2 = $<<600*2=1200>>1200.\n#### 1,200', '1200', '$1,200.', 1200]) {
    expectMarks(
      (completion) => gsm8kReward(completion, answer),
      ['She makes $1,200.00 a day.', '\\boxed{\\$1{,}200}', 'Out of 2000, 1200 are left', '#### 1200 dollars'],
      ['200', '1.200', '-$1,200', '12,00', '1200.01', '600 * 2'],
    );
  }
  expect(gsm8kReward('It falls to −0.50.', -0.5)).toBe(1);
  expect(gsm8kReward('12345678901234567891', '12345678901234567890')).toBe(0);
  expect(gsm8kReward('Half of 0 is what?', '0', 'Half of 0 is what?')).toBe(0);
  expect(() => gsm8kReward('3', 'three')).toThrow("the answer must end in a number, got 'three'");
});

it.each(['$5', '1914–1918', '4x4', '\\frac{1}{2}', '2 × 3', '**bold**'])(
  'exactReward accepts %s for itself',
  (answer) => {
    expect(exactReward(answer, answer)).toBe(1);
    expect(exactReward(`So it is <answer>${answer}</answer>`, answer)).toBe(1);
    expect(exactReward(`${answer}7`, answer)).toBe(0);
  },
);
