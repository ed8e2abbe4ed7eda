import { builtIn } from '../../src/core/built-in.js';

/** 1 if the completion is the answer, apart from space around either, and otherwise 0. */
export function exactReward(completion: string, answer: unknown): number {
  return Number(completion.trim() === String(answer).trim());
}

builtIn(import.meta.url, { exactReward });
