import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'csv-parse/sync';
import { Random } from 'finch-rl';
import { expect, it } from 'vitest';
import { moduleUrl, runNode, scratch } from '../support/helpers.js';

it.each(['on-policy', 'off-policy'])(
  'the result is the same to the bit after kill -9 at random moments of an %s run, whose log has no gap and no repeated row',
  async (kind) => {
    const script = fileURLToPath(moduleUrl('long-run.js'));
    const [unbroken, broken] = [scratch(), scratch()];
    const hashOf = ({ stdout, stderr }) => stdout.match(/hash (\w+)/)?.[1] ?? expect.fail(stderr);
    const expected = hashOf(await runNode([script, unbroken, kind, '0']));

    const random = new Random(1);
    for (const generation of [1, 31]) {
      const delay = random.uniform(0, 30);
      const onOutput = (child, text) => {
        if (Number(text.match(/(\d+)\n$/)?.[1]) >= generation) setTimeout(() => child.kill('SIGKILL'), delay);
      };
      expect((await runNode([script, broken, kind], { onOutput })).signal).toBe('SIGKILL');
    }
    expect(hashOf(await runNode([script, broken, kind]))).toBe(expected);
    const rows = (folder) =>
      parse(readFileSync(join(folder, 'metrics.csv')), { columns: true }).map(({ seconds: _, ...row }) => row);
    expect(rows(broken)).toHaveLength(120);
    expect(rows(broken)).toEqual(rows(unbroken));
    expect(readFileSync(join(broken, 'elite.safetensors'))).toEqual(readFileSync(join(unbroken, 'elite.safetensors')));
  },
);
