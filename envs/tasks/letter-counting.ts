import { lastNumber } from './final-answer.js';
import { between, type TaskDefinition } from './task.js';

/**
 * The levels of difficulty. With spaces each letter is a token; without, the model must know how its tokens are spelt.
 */
const LEVELS = [
  { length: 4, maxCount: 3, separator: ' ' },
  { length: 7, maxCount: 4, separator: ' ' },
  { length: 8, maxCount: 4, separator: '' },
  { length: 16, maxCount: 6, separator: '' },
  { length: 32, maxCount: 9, separator: '' },
];

const ALPHABET = [...'abcdefghijklmnopqrstuvwxyz'];
const WORDS = ['zero', 'one|once', 'two|twice', 'three|thrice', 'four', 'five', 'six', 'seven', 'eight', 'nine'].map(
  (word) => new RegExp(`\\b(?:${word})\\b`, 'gi'),
);

export const letterCounting: TaskDefinition = {
  // In real words nearly every count is 0 or 1, so a fixed guess would score well. Here all are equally likely.
  draw(random, level) {
    const { length, maxCount, separator } = LEVELS[level];
    const letter = random.pick(ALPHABET);
    const others = ALPHABET.filter((other) => other !== letter);
    const count = between(random, 0, maxCount);
    const letters = Array.from({ length }, (_, index) => (index < count ? letter : random.pick(others)));
    random.shuffle(letters);
    const question = `How many times does the letter "${letter}" appear in "${letters.join(separator)}"?`;
    return { question, answer: String(count) };
  },
  isCorrect(text, { answer }) {
    const digits = /\d/.test(text) ? text : WORDS.reduce((all, word, value) => all.replace(word, String(value)), text);
    return lastNumber(digits) === answer;
  },
};
