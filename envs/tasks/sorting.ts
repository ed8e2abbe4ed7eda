import { between, type TaskDefinition } from './task.js';

const LEVELS = [
  { length: 3, low: 0, high: 12 },
  { length: 4, low: 0, high: 30 },
  { length: 6, low: 0, high: 99 },
  { length: 9, low: -99, high: 99 },
  { length: 14, low: -999, high: 999 },
];

const NUMBER = /-?\d+(?:\.\d+)?/g;
/**
 * What may separate a list's numbers. It includes brackets and "or", so that several candidates read as one wrong list.
 */
const GAP = /(?:[\s,;<|()[\]"'`→]|->|\band\b|\bor\b)+/;
const LIST = new RegExp(`(?<!\\d)${NUMBER.source}(?:${GAP.source}${NUMBER.source})+`, 'g');

export const sorting: TaskDefinition = {
  draw(random, level) {
    const { length, low, high } = LEVELS[level];
    const drawn = new Set<number>();
    while (drawn.size < length) drawn.add(between(random, low, high));
    const numbers = [...drawn];
    const answer = numbers.toSorted((a, b) => a - b).join(', ');
    // Copying the question must never be right.
    while (numbers.join(', ') === answer) random.shuffle(numbers);
    return { question: `Sort these numbers in ascending order: ${numbers.join(', ')}`, answer, numbers };
  },
  isCorrect(text, { answer, numbers = [] }) {
    const given = text.match(LIST)?.at(-1)?.match(NUMBER)?.map(Number).join(', ');
    // The unsorted numbers may be restated just before.
    return given === answer || given === [...numbers, answer].join(', ');
  },
};
