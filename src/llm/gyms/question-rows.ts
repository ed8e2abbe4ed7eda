// The rows of a ReasoningGym: a `question`, or a `prompt` as in TRL, and perhaps an `answer`.
import { findColumn } from '../../data/text/columns.js';
import { type Row, rowsOf } from '../../data/text/dataset.js';
import { warnOfRows } from './data-loader.js';

const isMissing = (cell: unknown): boolean => cell === undefined || cell === null;

/** The column that holds a row's prompt, where there is no template. */
export function promptColumnOf(row: Row): 'question' | 'prompt' {
  return isMissing(row.question) && !isMissing(row.prompt) ? 'prompt' : 'question';
}

/** Checks a dataset's rows for the columns that are needed. A column such as `Answer` is also given in lower case. */
export function questionRows(
  owner: string,
  dataset: unknown,
  needs: { prompt: boolean; answer: boolean },
): readonly Row[] {
  const rows = rowsOf(owner, dataset, []);
  const has = (name: string): boolean => rows.some((row) => findColumn(name, Object.keys(row)) !== undefined);
  const promptColumn = !has('question') && has('prompt') ? 'prompt' : 'question';
  const required = [...(needs.prompt ? [promptColumn] : []), ...(needs.answer ? ['answer'] : [])];
  return rowsOf(owner, rows, required).map((row) => {
    const column = findColumn('answer', Object.keys(row));
    return column === undefined || column === 'answer' ? row : { ...row, answer: row[column] };
  });
}

/** Warns of rows without an answer, unless no row has one. */
export function warnOfMissingAnswers(datasets: Record<'trainDataset' | 'testDataset', readonly Row[]>): void {
  const names = ['trainDataset', 'testDataset'] as const;
  if (names.every((name) => datasets[name].every(({ answer }) => isMissing(answer)))) return;
  for (const name of names) {
    const missing = datasets[name].flatMap(({ answer }, index) => (isMissing(answer) ? index : []));
    warnOfRows(name, datasets[name], missing, 'have no answer, and are used as they are');
  }
}
