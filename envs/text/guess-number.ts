import { markBuiltIn } from '../../src/core/built-in.js';
import { count, parseOptions, z } from '../../src/core/options.js';
import { Random } from '../../src/core/random.js';
import type { Row } from '../../src/data/text/dataset.js';
import { TextEnv } from '../../src/llm/rollouts/agents.js';
import type { TextStep } from '../../src/llm/rollouts/contracts.js';
import { csvCell } from './csv-cell.js';

const integer = csvCell(z.int());
const rowSchema = z
  .object({ low: integer.default(1), high: integer.default(9), secret: integer.optional() })
  .refine(({ low, high, secret = low }) => low <= secret && secret <= high, { error: 'must have low ≤ secret ≤ high' });
const argsSchema = z.strictObject({ guesses: count.default(3) });

/** Find a number from the hints "higher" and "lower". The first number in a turn is its guess. */
export class GuessNumberEnv extends TextEnv<
  { low: number; high: number; secret?: number | undefined },
  { guesses: number }
> {
  private secret = 0;
  private guesses = 0;

  /** The row has `low`, `high` and `secret`, which by default are 1, 9 and drawn from the seed. */
  constructor(task: Row, args: { guesses?: number } = {}) {
    super(
      parseOptions('GuessNumberEnv', z.object({ row: rowSchema }), { row: task }).row,
      parseOptions('GuessNumberEnv', argsSchema, args),
    );
  }

  override reset({ seed }: { seed: number }): { observation: string } {
    const { low, high, secret = low + new Random(seed).integer(high - low + 1) } = this.task;
    this.secret = secret;
    this.guesses = 0;
    return { observation: `Guess my number, from ${low} to ${high}.` };
  }

  step(text: string): TextStep {
    const guess = Number(text.match(/-?\d+/)?.[0]);
    if (guess === this.secret) return { observation: 'Right.', reward: 1, done: true };
    const observation = Number.isNaN(guess) ? 'Say a number.' : guess < this.secret ? 'Higher.' : 'Lower.';
    return { observation, reward: 0, done: ++this.guesses >= this.args.guesses };
  }
}

markBuiltIn(import.meta.url, { GuessNumberEnv });
