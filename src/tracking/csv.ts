import { appendFile } from 'node:fs/promises';
import { stringify } from 'csv-stringify/sync';
import { printable } from '../core/text.js';
import type { GenerationRecord } from '../evolution/strategy.js';
import { writeAtomically } from '../storage/files.js';
import type { Logger, RunInfo } from '../training/loop/logger.js';

type Row = Record<string, unknown>;

function rowsOf({ generation, memberSteps, steps, seconds, eliteFitness, members }: GenerationRecord): Row[] {
  return members.map(({ id, parent, mutation, fitness, hp, hidden, parameters, metrics }, member) => {
    const row: Row = {
      generation,
      member,
      id,
      parent,
      mutation,
      memberSteps,
      steps,
      seconds,
      fitness,
      eliteFitness,
      parameters,
    };
    for (const [name, widths] of Object.entries(hidden)) row[`hidden.${name}`] = widths.join('x');
    for (const [name, value] of Object.entries(hp)) row[`hp.${name}`] = value;
    for (const [name, value] of Object.entries(metrics)) row[name in row ? `metrics.${name}` : name] = value;
    return row;
  });
}

/** Escapes text that a spreadsheet would run as a formula. In many locales, a semicolon starts a cell too. */
function escapeFormulas(format: string): string {
  return printable(format, { oneLine: true }).replace(/(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g, "$1'");
}

const cast = { boolean: String, string: escapeFormulas };

/** Writes a CSV file with one row per member and generation. */
export class CsvLogger implements Logger {
  private records: GenerationRecord[] = [];
  private readonly columns = new Set<string>();

  constructor(private readonly path: string) {}

  /** A resumed run rewrites the file, which drops any rows logged after the checkpoint. */
  async start({ history }: RunInfo): Promise<void> {
    this.records = [...history];
    if (history.length > 0) await this.rewrite();
  }

  async generation(record: GenerationRecord): Promise<void> {
    this.records.push(record);
    const rows = rowsOf(record);
    if (rows.some((row) => Object.keys(row).some((column) => !this.columns.has(column)))) await this.rewrite();
    else await appendFile(this.path, this.format(rows));
  }

  private format(rows: Row[]): string {
    return stringify(
      rows.map((row) => [...this.columns].map((column) => row[column])),
      { cast },
    );
  }

  private async rewrite(): Promise<void> {
    const rows = this.records.flatMap(rowsOf);
    for (const row of rows) for (const column of Object.keys(row)) this.columns.add(column);
    await writeAtomically(this.path, [stringify([[...this.columns]], { cast }), this.format(rows)]);
  }
}
