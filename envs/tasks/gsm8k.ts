import { markBuiltIn } from '../../src/core/built-in.js';
import { show } from '../../src/core/text.js';
import { finalText, lastNumber } from './final-answer.js';

/**
 * 1 if the completion's final number is the answer's, and otherwise 0. `answer` is a worked answer that ends in
 * `#### 18`, as GSM8K's do, or a bare number. If `question` is given, copies of it in the completion are passed over.
 */
export function gsm8kReward(completion: string, answer: unknown, question?: unknown): number {
  if (typeof completion !== 'string') {
    throw new TypeError(`gsm8kReward: the completion must be a string, got ${show(completion)}.`);
  }
  const expected = typeof answer === 'object' ? undefined : lastNumber(finalText(String(answer)));
  if (expected === undefined) throw new TypeError(`gsm8kReward: the answer must end in a number, got ${show(answer)}.`);
  return Number(lastNumber(finalText(completion, typeof question === 'string' ? question : '')) === expected);
}

markBuiltIn(import.meta.url, { gsm8kReward });
