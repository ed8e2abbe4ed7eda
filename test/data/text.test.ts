import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import { stringify } from 'csv-stringify/sync';
import fc from 'fast-check';
import { Dataset } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { rowsOf } from '#src/data/text/dataset.js';
import { captureWarnings, scratch } from '../support/helpers.js';

const ROWS = [
  { question: 'Who is he, in digits?', answer: '007' },
  { question: 'Say "é";\nthen stop', answer: '1,5' },
];
const CSV = 'question,answer\n"Who is he, in digits?",007\n"Say ""é"";\nthen stop","1,5"\n';
const LINES = ROWS.map((row) => `${JSON.stringify(row)}\n`).join('');
const COLUMNS = { question: ROWS.map((row) => row.question), answer: ROWS.map((row) => row.answer) };

function write(name, content) {
  const path = join(scratch(), name);
  writeFileSync(path, content);
  return path;
}

const load = async (name, content, options) => (await Dataset.load(write(name, content), options)).rows;

describe('Dataset', () => {
  const numbers = new Dataset(Array.from({ length: 50 }, (_, n) => ({ n })));
  const values = (dataset) => [...dataset].map((row) => row.n);

  it('maps, filters, takes and repeats', () => {
    const odd = numbers.map(({ n }, index) => ({ n: n + index + 1 })).filter(({ n }) => n > 1);
    expect(values(odd.take(2).repeat(2))).toEqual([3, 5, 3, 5]);
    expect(numbers.take(99).length).toBe(50);
  });

  it('shuffles and splits by the seed, and loses no row', () => {
    expect(values(numbers.shuffle(1))).toEqual(values(numbers.shuffle(1)));
    expect(values(numbers.shuffle(1))).not.toEqual(values(numbers.shuffle(2)));
    const { train, test } = numbers.split({ test: 0.2, seed: 3 });
    expect(test.length).toBe(10);
    expect([...values(train), ...values(test)].sort((a, b) => a - b)).toEqual(values(numbers));
    expect(numbers.split(10)).toEqual(numbers.split({ test: 0.2 }));
    expect(numbers.split(0.001).test.length).toBe(1);
  });

  it('names a wrong argument', () => {
    expect(() => new Dataset('a.csv')).toThrow('Dataset.load reads a file');
    expect(() => numbers.split(50)).toThrow('leaves none of the 50 rows');
    expect(() => numbers.split(1.5)).toThrow('test must be a share between 0 and 1, or a number of rows, got 1.5');
    expect(() => numbers.repeat(1e9)).toThrow('times must be at most 200000');
    expect(() => numbers.take(-1)).toThrow('rows must be at least 0');
  });
});

describe('rowsOf', () => {
  const check = (dataset) => rowsOf('Gym', dataset, ['question', 'answer']);

  it('takes an array or a Dataset, and columns in another case', () => {
    expect(check(ROWS)).toEqual(check(new Dataset(ROWS)));
    expect(check([{ Question: 'a', answer: 0 }])).toEqual([{ Question: 'a', question: 'a', answer: 0 }]);
  });

  it.each([
    [[], 'Gym: the dataset is empty'],
    [Promise.resolve(ROWS), 'Await it first'],
    ['a.csv', 'await Dataset.load(path)'],
    [[ROWS[0], 'text'], "row 2 of 2 must be an object with question, answer, got 'text'"],
    [[{ question: 'a', answer: null }], 'row 1 of 1 has null in the column "answer"'],
    [
      [{ questions: 'a', answer: 'b' }],
      `are 'questions', 'answer'. Did you mean "questions"? Rename one with Dataset.load`,
    ],
    [[{ Question: 'a', QUESTION: 'b', answer: 'c' }], 'has no column "question"'],
  ])('refuses %j', (dataset, message) => expect(() => check(dataset)).toThrow(message));
});

describe('Dataset.load', () => {
  const numbered = Object.fromEntries(Object.entries(COLUMNS).map(([name, values]) => [name, { ...values }]));

  it.each([
    ['rows.json', JSON.stringify(ROWS, null, 2)],
    ['columns.json', JSON.stringify(COLUMNS)],
    ['numbered.json', JSON.stringify(numbered)],
    ['wrapped.json', JSON.stringify({ version: 1, tags: ['a'], data: ROWS })],
    ['lines.json', LINES],
    ['lines.NDJSON', `\n${LINES}\n \n`],
    ['array.jsonl', JSON.stringify(ROWS, null, 2)],
    ['plain.csv', CSV],
    ['semicolons.CSV', stringify(ROWS, { header: true, delimiter: ';' })],
    ['stated.csv', `sep=|\n${stringify(ROWS, { header: true, delimiter: '|' })}`],
    ['tabs.tsv', stringify(ROWS, { header: true, delimiter: '\t' })],
    ['spaces.csv', CSV.replace('question,', ' question , ').replace(/",(?=[0"])/g, '", ')],
    ['blank-rows.csv', `\n${CSV.replace('answer\n', 'answer\n\n').replace('007\n', '007\n,\n')}\n`],
    ['padded.csv', CSV.replace(/(answer|007|5")\n/g, '$1,,\n')],
    ['header-twice.csv', CSV.replace('007\n', '007\nquestion,answer\n')],
  ])('reads %s, however it is encoded', async (name, text) => {
    const warnings = captureWarnings();
    const windows = `\ufeff${text.replaceAll('\n', '\r\n')}`;
    const wide = (source) => Buffer.from(source, 'utf16le');
    for (const content of [text, windows, text.replaceAll('\n', '\r'), wide(windows), wide(windows).swap16()]) {
      expect(await load(name, content)).toEqual(ROWS);
    }
    expect(await load(`${name}.gz`, gzipSync(text))).toEqual(ROWS);
    expect(warnings).toEqual([]);
  });

  it.each(['My questions\n', 'My questions,\nMarch,\n', 'My questions\n\n'])('skips the title %j', async (title) => {
    const warnings = captureWarnings();
    expect(await load('a.csv', title + CSV)).toEqual(ROWS);
    expect(warnings).toEqual([expect.stringContaining(`line ${title.split('\n').length} is taken as the header`)]);
  });

  it('reads files of one row or one column, and stray quotes', async () => {
    expect(await load('a.json', JSON.stringify(ROWS[0]))).toEqual([ROWS[0]]);
    expect(await load('a.csv', 'prompt\nHi\n"a, b"\n')).toEqual([{ prompt: 'Hi' }, { prompt: 'a, b' }]);
    expect(await load('a.tsv', 'a\tb\n5" nail\t"Hi" he said\n')).toEqual([{ a: '5" nail', b: '"Hi" he said' }]);
    expect(await load('a.csv', 'a;b\n1,5;2\n3,5;4\n')).toEqual([
      { a: '1,5', b: '2' },
      { a: '3,5', b: '4' },
    ]);
  });

  it('keeps a replacement character that the file really holds', async () => {
    expect(await load('a.jsonl', '{"a": "\ufffd"}')).toEqual([{ a: '\ufffd' }]);
  });

  it('renames columns, and keeps the others', async () => {
    const url = pathToFileURL(write('a.txt', 'Problem Text,answer,solution,id\nq,long,a,1\n'));
    const read = (columns) => Dataset.load(url, { format: 'csv', columns });
    expect((await read({ question: 'problem_text', answer: 'solution' })).rows).toEqual([
      { question: 'q', answer: 'a', id: '1' },
    ]);
    await expect(read({ answer: 'solutions' })).rejects.toThrow('Did you mean "solution"?');
    await expect(read({ solution: 'reply' })).rejects.toThrow("The wanted name comes first: { reply: 'solution' }");
  });

  it.each([
    ['a.csv', '__proto__,a\nx,1\n'],
    ['a.json', '{"__proto__": [{"polluted": 1}, 2], "a": [1, 2]}'],
    ['a.jsonl', '{"__proto__": {"polluted": 1}, "a": 1}'],
  ])('keeps a __proto__ column of %s as data', async (name, text) => {
    const [row] = rowsOf('Gym', await load(name, text, { columns: { B: 'a' } }), ['b']);
    expect(Object.keys(row)).toEqual(['B', '__proto__', 'b']);
    expect(Object.getPrototypeOf(row)).toBe(Object.prototype);
    expect(row.polluted).toBeUndefined();
  });

  it.each([
    ['a.csv', `${CSV}Hello, world,5\n`, 'line 5 has 3 cells, and the header on line 1 has 2'],
    ['a.csv', 'a,b\n1,2,3\n4,5,6\n', 'line 2 has 3 cells'],
    ['a.csv', `${CSV}Total\n`, 'line 5 has 1 cell,'],
    ['a.csv', `${CSV}"cut,1\n2,3\n`, 'a quote on line 5 is not closed'],
    ['a.tsv', 'a\tb\n"one\t1\ntwo "2\t2\n', 'a quote on line 2 is not closed'],
    ['a.csv', 'a,b,a\n1,2,3\n', "the header on line 1 has 'a' twice"],
    ['a.csv', Buffer.from(CSV, 'latin1'), 'line 3 is not UTF-8'],
    ['a.csv', Buffer.from('a,b\n1,2\n', 'utf16le'), 'line 1 has a zero byte. If it is UTF-16'],
    ['a.csv', Buffer.from('\ufeffa,b\n1,2', 'utf16le').subarray(0, -1), 'line 2 is not UTF-16'],
    ['a.csv', Buffer.from('\ufeffa,b\n1,\ud800\n', 'utf16le'), 'line 2 is not UTF-16'],
    ['a.csv', 'a,b\n', 'it has no rows'],
    ['a.csv', 'PK\x03\x04', 'workbook'],
    ['a.csv.gz', gzipSync(CSV).subarray(0, 30), 'gzip data is damaged'],
    ['a.json', '', 'it has no rows'],
    ['a.json', '[\n{"a": 1},\n{"a": NaN}\n]', /it is not valid JSON: .*"a": NaN/],
    ['a.jsonl', '{"a": 1}\n{"a": NaN}', /line 2 is not valid JSON: .*"a": NaN/],
    ['a.json', '[\n{"a": 1}\n{"a": 2}]', 'line 3 is not valid JSON'],
    ['a.json', '[{"a": 1}, 5]', 'row 2 must be an object, got 5'],
    ['a.json', '{"a": [1, 2], "b": [1]}', "'a' has 2 values and 'b' has 1"],
    ['a.json', JSON.stringify({ train: ROWS, test: ROWS }), "several lists of rows, [ 'train', 'test' ]"],
    ['a.jsonl', `${LINES}\n{"question": "cu`, 'line 4 is not valid JSON: it ends in the middle'],
    ['a.jsonl', 'version https://git-lfs.github.com/spec/v1\n', 'Git LFS pointer'],
    ['a.parquet', CSV, 'it is not Parquet'],
    ['a.xlsx', CSV, 'Set format to one of json, jsonl, csv, tsv, parquet'],
  ])('names the fault in %s (%#)', (name, content, message) => expect(load(name, content)).rejects.toThrow(message));

  it('refuses what is missing, remote, a folder or too large', async () => {
    await expect(Dataset.load('missing.csv')).rejects.toThrow('cannot read missing.csv: there is no such file');
    await expect(Dataset.load('hf://datasets/a.csv')).rejects.toThrow('only local files');
    await expect(Dataset.load(scratch())).rejects.toThrow('it is a folder');
    const large = write('a.csv', '');
    truncateSync(large, 500_000_001);
    await expect(Dataset.load(large)).rejects.toThrow('more than 500 MB');
  });

  it('reads back any table, and explains any damage', async () => {
    captureWarnings();
    const folder = scratch();
    const read = (name, text) => {
      writeFileSync(join(folder, name), text);
      return Dataset.load(join(folder, name));
    };
    const text = fc.string({ unit: fc.constantFrom(...'a1 ,;|\t"\n{}[]:') });
    const table = fc.array(fc.record({ question: text.map((cell) => `q${cell}`), answer: text }), { minLength: 1 });
    await fc.assert(
      fc.asyncProperty(table, fc.constantFrom(',', ';', '\t'), async (rows, delimiter) => {
        expect((await read('a.csv', stringify(rows, { header: true, delimiter }))).rows).toEqual(rows);
      }),
      { seed: 1, numRuns: 200 },
    );
    const files = fc.constantFrom(['a.csv', CSV], ['a.jsonl', LINES], ['a.json', JSON.stringify(numbered)]);
    await fc.assert(
      fc.asyncProperty(files, fc.nat(80), fc.nat(80), text, async ([name, clean], from, to, noise) => {
        const failure = await read(name, clean.slice(0, from) + noise + clean.slice(to)).catch((error) => error.cause);
        expect([Dataset, Error]).toContain(failure.constructor);
      }),
      { seed: 1, numRuns: 200 },
    );
  });
});
