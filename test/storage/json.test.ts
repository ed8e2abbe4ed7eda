import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { readJson } from '#src/storage/json.js';
import { scratch } from '../support/helpers.js';

const TEXT = '{\n"name": "Café"}';

function read(content) {
  const path = join(scratch(), 'config.json');
  writeFileSync(path, content);
  return readJson(path);
}

it('reads UTF-8 and UTF-16 by their byte-order marks', async () => {
  const wide = () => Buffer.from(`\ufeff${TEXT}`, 'utf16le');
  for (const content of [TEXT, `\ufeff${TEXT}`, wide(), wide().swap16()]) {
    expect(await read(content)).toEqual({ name: 'Café' });
  }
});

it('names the line of a byte that is not UTF-8', async () => {
  await expect(read(Buffer.from(TEXT, 'latin1'))).rejects.toThrow('line 2 is not UTF-8');
});
