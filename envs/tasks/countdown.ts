import { evaluatesTo, type Operator, randomExpression } from './expression.js';
import { LIST_GAP } from './final-answer.js';
import { between, type TaskDefinition } from './task.js';

/** `operators` are those of the solution that the question is made from. An answer may use any. */
const LEVELS: { length: number; high: number; maxTarget: number; operators: Operator[] }[] = [
  { length: 2, high: 30, maxTarget: 100, operators: ['+', '-', '*'] },
  { length: 3, high: 15, maxTarget: 100, operators: ['+', '-'] },
  { length: 3, high: 25, maxTarget: 200, operators: ['+', '-', '*', '/'] },
  { length: 4, high: 50, maxTarget: 500, operators: ['+', '-', '*', '/'] },
  { length: 6, high: 100, maxTarget: 999, operators: ['+', '-', '*', '/'] },
];

/**
 * Matches a run of arithmetic. It includes forbidden operators, such as powers, so that they are not silently dropped.
 */
const ARITHMETIC = /(?:[\d+\-*/^()=! \t]|\.(?=\d))+/g;
const isExpression = (text: string) => /\d[ )]*[-+*/(][ (-]*\d/.test(text);
const ascending = (numbers: number[]) => numbers.toSorted((a, b) => a - b);

/**
 * The last expression in the text; for a chain such as `3 * 5 + 7 = 15 + 7 = 22`, the chain's first. Undefined if there
 * is none, or if it ends a list of alternatives.
 */
function lastExpression(text: string): string | undefined {
  const [last, before] = [...text.matchAll(ARITHMETIC)].filter(([match]) => isExpression(match)).reverse();
  if (!last) return undefined;
  const isAlternative = before && !before[0].includes('=') && before[0].trim() !== last[0].split('=')[0].trim();
  if (isAlternative && LIST_GAP.test(text.slice(before.index + before[0].length, last.index))) return undefined;
  // A trailing bracket or exclamation mark belongs to the prose after the expression.
  return last[0]
    .split('=')
    .find(isExpression)
    ?.replace(/[ (!]+$/, '');
}

export const countdown: TaskDefinition = {
  draw(random, level) {
    const { length, high, maxTarget, operators } = LEVELS[level];
    for (;;) {
      const drawn = Array.from({ length }, () => between(random, 1, high));
      const { text: answer, value: target } = randomExpression(random, drawn, operators);
      if (target < 1 || target > maxTarget) continue;
      // The numbers are sorted, so that their order gives nothing away and no puzzle appears twice.
      const numbers = ascending(drawn);
      const listed = `${numbers.slice(0, -1).join(', ')} and ${numbers.at(-1)}`;
      const question = `Write an expression that equals ${target}. Use ${listed} once each, and any of + - * /.`;
      return { question, answer, numbers, target };
    }
  },
  isCorrect(text, { numbers, target }) {
    if (!Array.isArray(numbers) || typeof target !== 'number') {
      throw new TypeError("countdown's rewardFn needs the row, with its numbers and target, as its fourth argument.");
    }
    const expression = lastExpression(text) ?? '';
    const used = (expression.match(/\d+/g) ?? []).map(Number);
    return String(ascending(used)) === String(ascending(numbers)) && evaluatesTo(expression, target);
  },
};
