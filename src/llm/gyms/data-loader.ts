import { sha256 } from '../../core/platform.js';
import { stream } from '../../core/random.js';
import { toJson } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import type { Row } from '../../data/text/dataset.js';
import { isBlank } from './blank-cells.js';
import type { GymSettings, PreparedGym } from './gym.js';

function shuffled<T>(items: readonly T[], seed: number, ...labels: (string | number)[]): T[] {
  const copy = [...items];
  stream(seed, ...labels).shuffle(copy);
  return copy;
}

type Part = 'trainDataset' | 'testDataset';

/** Warns of some of a dataset's rows, given by their indices. `what` completes "3 of the 10 rows …". */
export function warnOfRows(name: Part, rows: readonly Row[], indices: readonly number[], what: string): void {
  if (indices.length > 0)
    warn(`${indices.length} of the ${rows.length} rows of ${name} ${what}. The first is row ${indices[0] + 1}`);
}

/** What a gym does about blank cells. */
interface BlankRules {
  /** Why a row is left out, in words that complete "3 rows are left out, since …". */
  reasonToSkip?(row: Row): string | undefined;
  /** Columns that only the user's code reads. A blank may mean something there, so its row stays, with a warning. */
  watched?: readonly string[];
}

/** Turns each of a gym's rows into an item, and gives every member the items in the same order. */
export class DataLoader<Item> {
  readonly rows: Record<string, number> = {};
  /** The held-out items: the same seeded subset for every member and generation. */
  readonly test: Item[];
  readonly fingerprint: string;
  private readonly train: Item[];
  private order: { epoch: number; items: Item[] } | undefined;

  /**
   * `itemOf` gives a row's item. For an unusable row it gives a string that completes "3 rows are left out, since …".
   */
  constructor(
    private readonly owner: string,
    private readonly gym: {
      trainDataset: readonly Row[];
      testDataset: readonly Row[];
      batchSize: number;
      shuffle?: boolean;
      tools?: readonly object[];
      templateVariables?: Record<string, unknown>;
    },
    private readonly settings: GymSettings,
    private readonly blanks: BlankRules,
    itemOf: (row: Row, label: string) => Item | string,
  ) {
    const training = settings.training ? this.itemsOf('trainDataset', itemOf) : { items: [], withBlanks: 0 };
    const { items: test, withBlanks } = this.itemsOf('testDataset', itemOf);
    this.train = training.items;
    const chosen = new Set(shuffled(test, settings.seed, 'held out').slice(0, settings.evalRows));
    this.test = test.filter((item) => chosen.has(item));
    // Rows with blank cells count here, so that the checkpoint of a run that trained on them can still be resumed.
    const counts = `${gym.batchSize} ${training.withBlanks} ${Math.min(withBlanks, settings.evalRows)}`;
    const hash = sha256.get()().update(counts);
    for (const rows of [gym.trainDataset, gym.testDataset]) for (const row of rows) hash.update(toJson(row));
    if (gym.tools ?? gym.templateVariables) hash.update(toJson([gym.tools, gym.templateVariables]));
    this.fingerprint = hash.digest('hex');
  }

  get epochLength(): number {
    return Math.ceil(this.train.length / this.gym.batchSize);
  }

  preparedGym(session: PreparedGym['session']): PreparedGym {
    const { epochLength, rows, fingerprint } = this;
    return { epochLength, rows, fingerprint, session };
  }

  /**
   * The items of one iteration. Each epoch has its own order, and ends with a shorter batch if the rows do not divide
   * evenly.
   */
  batch(iteration: number): Item[] {
    const epoch = Math.floor(iteration / this.epochLength);
    if (this.order?.epoch !== epoch)
      this.order = {
        epoch,
        items: this.gym.shuffle === false ? this.train : shuffled(this.train, this.settings.seed, 'order', epoch),
      };
    const start = (iteration % this.epochLength) * this.gym.batchSize;
    return this.order.items.slice(start, start + this.gym.batchSize);
  }

  /** A column that is blank in every row is one that the task has no use for, and gets no warning. */
  private warnOfBlanks(name: Part): void {
    const rows = this.gym[name];
    for (const column of this.blanks.watched ?? []) {
      const blank = rows.flatMap((row, index) =>
        isBlank(row[column]) && !this.blanks.reasonToSkip?.(row) ? index : [],
      );
      if (!rows.every((row) => isBlank(row[column])))
        warnOfRows(name, rows, blank, `have a blank ${column}, and are used as they are`);
    }
  }

  /** The usable items, and how many there would be if blank cells were allowed. */
  private itemsOf(
    name: Part,
    itemOf: (row: Row, label: string) => Item | string,
  ): { items: Item[]; withBlanks: number } {
    const rows = this.gym[name];
    const items: Item[] = [];
    const leftOut = new Map<string, number[]>();
    let withBlanks = 0;
    for (const [index, row] of rows.entries()) {
      const made = itemOf(row, `row ${index + 1} of ${name}`);
      if (typeof made !== 'string') withBlanks++;
      const item = this.blanks.reasonToSkip?.(row) ?? made;
      if (typeof item !== 'string') items.push(item);
      else if (leftOut.get(item)?.push(index) === undefined) leftOut.set(item, [index]);
    }
    if (items.length === 0)
      throw new RangeError(`${this.owner}: no row of ${name} can be used, since ${[...leftOut.keys()].join(', or ')}`);
    if (!this.settings.quiet) {
      for (const [reason, indices] of leftOut) warnOfRows(name, rows, indices, `are left out, since ${reason}`);
      this.warnOfBlanks(name);
    }
    Object.assign(this.rows, { [name]: items.length, [`${name}LeftOut`]: rows.length - items.length });
    return { items, withBlanks };
  }
}
