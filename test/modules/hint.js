/** A random model finds one of eight letters soon enough to learn from it. */
export const startsWithClass = (text, index) => [/^[a-h]/, /^[i-p]/, /^[q-x]/][index].test(text);

/** The first turn only earns a hint. The second must be one of the letters that the hint stands for. */
export class HintEnv {
  constructor(task, args) {
    Object.assign(this, { task, args, turn: 0 });
  }

  reset() {
    return { observation: this.task.question };
  }

  async step(text) {
    await this.args.pause?.();
    if (++this.turn === 1) return { observation: String(this.task.secret) };
    const reward = this.args.dense ? (text.charCodeAt(0) || 0) / 100 : Number(startsWithClass(text, this.task.secret));
    return { observation: '', reward, done: true };
  }
}

/** A question says nothing of its secret. Those of the validation rows are not among the training rows'. */
const ROWS = Array.from({ length: 30 }, (_, i) => ({ question: `q${Math.floor(i / 3)}`, secret: i % 3 }));
export const DATA = { trainDataset: ROWS.slice(0, 24), valDataset: ROWS.slice(24) };
