import type { Random } from '../../src/core/random.js';
import { combine, type Expression, literal, type Operator, randomExpression } from './expression.js';
import { lastNumber } from './final-answer.js';
import { between, type TaskDefinition } from './task.js';

/** A sum, product or difference of two numbers. It is never negative. */
function pair(random: Random, operator: Operator, high: number): Expression {
  const [a, b] = [between(random, 0, high), between(random, 0, high)];
  return operator === '-' && a < b ? combine(literal(b), '-', literal(a)) : combine(literal(a), operator, literal(b));
}

function several(random: Random, length: number, high: number, operators: Operator[]): Expression {
  const numbers = Array.from({ length }, () => between(random, 1, high));
  return randomExpression(random, numbers, operators);
}

const LEVELS: ((random: Random) => Expression)[] = [
  (random) => pair(random, random.pick(['+', '-']), 24),
  (random) => (random.integer(5) === 0 ? pair(random, '*', 12) : pair(random, random.pick(['+', '-']), 99)),
  (random) => several(random, 3, 99, ['+', '-']),
  (random) => several(random, 4, 20, ['+', '-', '*']),
  (random) => several(random, 6, 50, ['+', '-', '*', '/']),
];

export const arithmetic: TaskDefinition = {
  draw(random, level) {
    const { text, value } = LEVELS[level](random);
    return { question: `What is ${text}?`, answer: String(value) };
  },
  isCorrect: (text, { answer }) => lastNumber(text) === answer,
};
