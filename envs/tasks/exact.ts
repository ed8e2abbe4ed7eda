import { markBuiltIn } from '../../src/core/built-in.js';
import { finalText } from './final-answer.js';

const plain = (text: string): string => text.trim().replace(/\.$/, '').replace(/\s+/g, ' ').toLowerCase();

/** 1 if the completion's final answer is `answer`, whatever its letter case, spacing and closing full stop. */
export function exactReward(completion: string, answer: unknown): number {
  return Number(plain(finalText(completion)) === plain(String(answer)));
}

markBuiltIn(import.meta.url, { exactReward });
