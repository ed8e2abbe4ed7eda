import { lastNumber } from './final-answer.js';
import { between, type TaskDefinition } from './task.js';

/** With spaces each letter is a token. Without, the model must know how its tokens are spelt. */
const LEVELS = [
  { length: 4, most: 3, separator: ' ' },
  { length: 7, most: 4, separator: ' ' },
  { length: 8, most: 4, separator: '' },
  { length: 16, most: 6, separator: '' },
  { length: 32, most: 9, separator: '' },
];

const ALPHABET = [...'abcdefghijklmnopqrstuvwxyz'];
const WORDS = ['zero', 'one|once', 'two|twice', 'three|thrice', 'four', 'five', 'six', 'seven', 'eight', 'nine'].map(
  (word) => new RegExp(`\\b(?:${word})\\b`, 'gi'),
);

export const letterCounting: TaskDefinition = {
  // In real words nearly every count is 0 or 1, so a fixed guess would score well. Here all are equally likely.
  draw(random, level) {
    const { length, most, separator } = LEVELS[level];
    const letter = random.pick(ALPHABET);
    const others = ALPHABET.filter((other) => other !== letter);
    const count = between(random, 0, most);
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
