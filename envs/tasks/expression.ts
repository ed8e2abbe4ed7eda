import type { Random } from '../../src/core/random.js';

export type Operator = '+' | '-' | '*' | '/';

export interface Expression {
  text: string;
  value: number;
  /** The operator that is applied last. A bare number has none. */
  operator?: Operator;
}

const isSum = ({ operator }: Expression) => operator === '+' || operator === '-';

/** Joins two expressions, with brackets only where they change the meaning. */
export function combine(left: Expression, operator: Operator, right: Expression): Expression {
  const [a, b] = [left.value, right.value];
  const wrapLeft = isSum(left) && (operator === '*' || operator === '/');
  const wrapRight = operator === '/' ? right.operator !== undefined : operator !== '+' && isSum(right);
  return {
    text: `${wrapLeft ? `(${left.text})` : left.text} ${operator} ${wrapRight ? `(${right.text})` : right.text}`,
    value: { '+': a + b, '-': a - b, '*': a * b, '/': a / b }[operator],
    operator,
  };
}

export const literal = (value: number): Expression => ({ text: String(value), value });

/** A random expression over the numbers, in their order. Every step of it gives a whole number. */
export function randomExpression(random: Random, numbers: number[], operators: readonly Operator[]): Expression {
  if (numbers.length === 1) return literal(numbers[0]);
  const cut = 1 + random.integer(numbers.length - 1);
  const left = randomExpression(random, numbers.slice(0, cut), operators);
  const right = randomExpression(random, numbers.slice(cut), operators);
  const divides = left.value % right.value === 0;
  return combine(left, random.pick(operators.filter((operator) => operator !== '/' || divides)), right);
}

/** A numerator and a denominator. Dividing by zero gives 0/0, which every later step keeps. */
type Fraction = readonly [bigint, bigint];

const RULES: Record<Operator, (x: Fraction, y: Fraction) => Fraction> = {
  '+': ([a, b], [c, d]) => [a * d + c * b, b * d],
  '-': ([a, b], [c, d]) => [a * d - c * b, b * d],
  '*': ([a, b], [c, d]) => [a * c, b * d],
  '/': ([a, b], [c, d]) => (c === 0n ? [0n, 0n] : [a * d, b * c]),
};
const UNDEFINED: Fraction = [0n, 0n];

/** Whether the text is an expression of whole numbers, + - * / and brackets whose exact value is `target`. */
export function evaluatesTo(text: string, target: number): boolean {
  const tokens = text.match(/\d+|\S/g) ?? [];
  let at = 0;

  function factor(): Fraction {
    const token = tokens[at++] ?? '';
    if (token === '-') return RULES['-']([0n, 1n], factor());
    if (token !== '(') return /^\d/.test(token) ? [BigInt(token), 1n] : UNDEFINED;
    const value = sum();
    return tokens[at++] === ')' ? value : UNDEFINED;
  }
  function product(): Fraction {
    let value = factor();
    while (['*', '/', '('].includes(tokens[at])) {
      value = RULES[tokens[at] === '(' ? '*' : (tokens[at++] as Operator)](value, factor());
    }
    return value;
  }
  function sum(): Fraction {
    let value = product();
    while (['+', '-'].includes(tokens[at])) value = RULES[tokens[at++] as Operator](value, product());
    return value;
  }

  const [numerator, denominator] = sum();
  return at === tokens.length && denominator !== 0n && numerator === BigInt(target) * denominator;
}
