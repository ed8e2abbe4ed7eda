import { markBuiltIn } from '../../src/core/built-in.js';
import type { Tool } from './tool.js';

const MAX_LENGTH = 500;

/** Parses numbers, + - * / % ^ and brackets. The text is never run as code. */
function calculate(text: string): number {
  if (text.length > MAX_LENGTH) throw new Error(`the expression is longer than ${MAX_LENGTH} characters`);
  const plain = text.replaceAll('**', '^').replaceAll('×', '*').replaceAll('÷', '/');
  const tokens = plain.match(/(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|\S/gi) ?? [];
  let at = 0;
  const unexpected = (): Error =>
    new Error(at < tokens.length ? `"${tokens[at]}" is not expected there` : 'the expression ends too early');
  const take = (...wanted: string[]): string | undefined => (wanted.includes(tokens[at]) ? tokens[at++] : undefined);

  function atom(): number {
    if (/\d/.test(tokens[at] ?? '')) return Number(tokens[at++]);
    if (!take('(')) throw unexpected();
    const value = sum();
    if (!take(')')) throw unexpected();
    return value;
  }
  function power(): number {
    const sign = take('-', '+');
    if (sign) return sign === '-' ? -power() : power();
    const base = atom();
    return take('^') ? base ** power() : base;
  }
  function product(): number {
    let value = power();
    for (let sign = take('*', '/', '%'); sign; sign = take('*', '/', '%')) {
      const right = power();
      value = sign === '*' ? value * right : sign === '/' ? value / right : value % right;
    }
    return value;
  }
  function sum(): number {
    let value = product();
    for (let sign = take('+', '-'); sign; sign = take('+', '-')) value += sign === '+' ? product() : -product();
    return value;
  }

  const value = sum();
  if (at < tokens.length) throw unexpected();
  if (!Number.isFinite(value)) throw new Error('the result is not a finite number');
  return value;
}

export const calculator: Tool = {
  name: 'calculator',
  description: 'Works out an arithmetic expression.',
  parameters: { type: 'object', properties: { expression: { type: 'string' } }, required: ['expression'] },
  run({ expression }) {
    const value = calculate(String(expression));
    // The result is rounded to fewer digits than a double has, so that 0.1 + 0.2 is 0.3.
    return String(Number.isSafeInteger(value) ? value : Number(value.toPrecision(15)));
  },
};

markBuiltIn(import.meta.url, { calculator });
