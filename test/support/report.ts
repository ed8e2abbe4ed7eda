import { readFileSync } from 'node:fs';
import { Box, Discrete, Random } from 'finch-rl';
import { ReportFile } from '#src/tracking/report/html.js';

/** Text that would end a script, open a comment, run code or break a line, were it not kept as text. */
export const MARKUP = '</script><!--<script><img src=x onerror="window.ran=1">&amp; $& \u2028\u2029 "\'`\\';

/** The data that a report's page is given. */
export const dataOf = (path) => JSON.parse(readFileSync(path, 'utf8').match(/id="data">(.*?)<\/script>/s)[1]);

export const memberOf = (id, parent, fitness, rest = {}) => ({
  ...{ id, parent, fitness, mutation: 'none' },
  ...{ hp: { lr: 0.001, gamma: 0.99 }, hidden: { actor: [64, 64] }, parameters: 4500, metrics: { loss: 1 / (1 + id) } },
  ...rest,
});

/** A history in which the best member so far is the elite. */
export function historyOf(rows) {
  let elite = rows[0]?.[0];
  return rows.map((members, index) => {
    for (const member of members) if (member.fitness > elite.fitness) elite = member;
    const [generation, memberSteps] = [index + 1, 1000 * (index + 1)];
    const steps = memberSteps * members.length;
    return {
      generation,
      memberSteps,
      steps,
      seconds: generation,
      members,
      eliteId: elite.id,
      eliteFitness: elite.fitness,
    };
  });
}

/** A made-up run with tournaments and every kind of mutation. */
export function longHistory(size, generations) {
  const random = new Random(1);
  const names = ['loss', 'policyLoss', 'valueLoss', 'entropy', 'approxKl', 'clipFraction', 'trainReturn'];
  let id = size;
  const rows = [Array.from({ length: size }, (_, slot) => memberOf(slot, null, random.normal()))];
  while (rows.length < generations) {
    const before = rows.at(-1);
    const bestOf = (members) => members.reduce((a, b) => (b.fitness > a.fitness ? b : a));
    const next = before.map((_, slot) => {
      const parent = bestOf(slot === 0 ? before : [random.pick(before), random.pick(before)]);
      const mutation = slot === 0 ? 'none' : random.pick(['none', 'none', 'lr', 'widen', 'parameters']);
      const width = parent.hidden.actor[0] + (mutation === 'widen' ? 1 : 0);
      return {
        ...(slot === 0 ? { id: parent.id, parent: parent.parent } : { id: id++, parent: parent.id }),
        ...{ mutation, hidden: { actor: [width, 64] }, parameters: 70 * width + 20 },
        fitness: 0.995 * parent.fitness + 4 * random.normal(),
        hp: { ...parent.hp, lr: parent.hp.lr * (mutation === 'lr' ? random.pick([0.8, 1.2]) : 1) },
        metrics: Object.fromEntries(names.map((name) => [name, random.uniform(1, 2) / Math.sqrt(rows.length)])),
      };
    });
    rows.push(next);
  }
  return historyOf(rows);
}

export async function writeReport(path, history, { config = {}, ...rest } = {}) {
  const settings = { algo: 'PPO', envName: 'Test-v0', size: history[0]?.members.length ?? 2, seed: 1, ...config };
  const standing = { status: 'maxSteps', at: Date.now(), steps: history.at(-1)?.steps ?? 0, takes: [] };
  await (await ReportFile.open(path)).write({ config: settings, history, ...standing, ...rest });
  return path;
}

/** Pays for a 1, five times. It ignores its seed, so any extra episode on it changes all that follow. */
export class Counter {
  observationSpace = new Box({ low: 0, high: 1, shape: [1] });
  actionSpace = new Discrete(2);
  episodes = 0;

  reset() {
    this.time = 0;
    return { observation: [(++this.episodes % 7) / 7] };
  }

  step(action) {
    return { observation: [++this.time / 5], reward: action, terminated: this.time === 5, truncated: false };
  }

  render() {
    return `time ${this.time}`;
  }
}
