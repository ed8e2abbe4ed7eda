import { markBuiltIn } from '../../src/core/built-in.js';
import { finalText, plainMath } from './final-answer.js';

const plain = (text: string): string => text.trim().replace(/\.$/, '').replace(/\s+/g, ' ').toLowerCase();

/** 1 if the completion's final answer is `answer`, whatever its letter case, spacing and closing full stop. */
export function exactReward(completion: string, answer: unknown): number {
  // `finalText` rewrites signs such as $ and ×, so the answer counts in that form too.
  const forms = [String(answer), plainMath(String(answer))];
  return Number(forms.map(plain).includes(plain(finalText(completion))));
}

markBuiltIn(import.meta.url, { exactReward });
