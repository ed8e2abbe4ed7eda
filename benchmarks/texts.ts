// The texts of the language model rows. They are made here, once, so that both sides are given the same.

const NAMES = ['Anna', 'Ben', 'Clara', 'David', 'Elena', 'Frank', 'Grace'];
const THINGS = ['apples', 'books', 'coins', 'eggs', 'pencils', 'shells', 'stamps', 'tickets', 'oranges'];

/** The facts of a word problem. Problems differ from their first word on, and their numbers vary in length. */
function facts(index: number) {
  const [had, bought] = [12 + ((index * 37) % 170), 5 + ((index * 11) % 40)];
  return { name: NAMES[index % NAMES.length], things: THINGS[index % THINGS.length], had, bought };
}

function problem(index: number): string {
  const { name, things, had, bought } = facts(index);
  return `${name} has ${had} ${things} at home and buys ${bought} more at the market. How many ${things} does ${name} have now?`;
}

/** Questions of about 70 tokens each, in SmolLM2's chat template. */
export function questions(length: number): string[] {
  return Array.from(
    { length },
    (_, index) => `${problem(index)} Explain each step of your working, and then give the total.`,
  );
}

/**
 * Prompts of about 60 tokens in SmolLM2's chat template, with two answers of about 30 that differ from their first
 * token on.
 */
export function preferences(length: number) {
  return Array.from({ length }, (_, index) => {
    const { name, things, had, bought } = facts(index);
    return {
      prompt: problem(index),
      chosen: `Adding the ${bought} new ones to the ${had} at home shows that ${name} now has ${had + bought} ${things} in all.`,
      rejected: `You take ${bought} away from ${had}, as anyone can see, so ${name} is left with just ${had - bought} ${things} today.`,
    };
  });
}
