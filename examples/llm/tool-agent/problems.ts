// Plain sums, which show the tool's format, and word problems, in which the agent has to choose the operation.
import { Random } from 'finch-rl';
import { calculate, TOOLS } from './agent.js';

const SIGNS = { add: '+', subtract: '-', multiply: '*', divide: '/' };
const STORIES = {
  add: ['NAME has A THINGS and finds B more. How many now?', 'NAME buys A THINGS, then B others. How many in all?'],
  subtract: ['NAME has A THINGS and loses B. How many are left?', 'NAME has A THINGS and sells B. How many remain?'],
  multiply: [
    'NAME has A boxes with B THINGS in each. How many THINGS?',
    'NAME makes A rows of B THINGS. How many THINGS?',
  ],
  divide: [
    'NAME shares A THINGS among B friends. How many does each get?',
    'NAME packs A THINGS, B to a bag. How many bags?',
  ],
};
const NAMES = ['Ann', 'Bob', 'Eve', 'Tom', 'Sam', 'Kim'];
const THINGS = ['apples', 'coins', 'books', 'pens', 'shells', 'cards'];

function draw(random: Random, index: number) {
  const operation = (['add', 'subtract', 'multiply', 'divide'] as const)[index % 4];
  const b = 3 + random.integer(30);
  const a = operation === 'divide' ? b * (3 + random.integer(30)) : 40 + random.integer(900);
  return { operation, a, b };
}

/** Whole conversations, in the shape that TRL's SFTTrainer takes. */
export function demonstrations(count: number, seed: number) {
  const random = new Random(seed);
  return Array.from({ length: count }, (_, index) => {
    const values = draw(random, index);
    const call = { id: 'call_1', type: 'function', function: { name: 'calculate', arguments: values } };
    const messages = [
      { role: 'user', content: `What is ${values.a} ${SIGNS[values.operation]} ${values.b}?` },
      { role: 'assistant', content: null, tool_calls: [call] },
      { role: 'tool', tool_call_id: call.id, content: calculate(values) },
      { role: 'assistant', content: calculate(values) },
    ];
    return { messages, tools: TOOLS };
  });
}

export function wordProblems(count: number, seed: number): { question: string; answer: string }[] {
  const random = new Random(seed);
  const pick = (items: readonly string[]): string => items[random.integer(items.length)];
  return Array.from({ length: count }, (_, index) => {
    const values = draw(random, index);
    const words: Record<string, unknown> = { NAME: pick(NAMES), THINGS: pick(THINGS), A: values.a, B: values.b };
    const question = pick(STORIES[values.operation]).replace(/\b(NAME|THINGS|A|B)\b/g, (word) => String(words[word]));
    return { question, answer: calculate(values) };
  });
}
