import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Dataset, PreferenceGym, ReasoningGym, SftGym } from 'finch-rl';
import { expect, it } from 'vitest';
import { captureWarnings, scratch } from '../support/helpers.js';
import { tinyModel } from '../support/llm.js';

const settings = { model: await tinyModel(), seed: 1, evalRows: 6, maxReward: undefined, training: true };

async function opened(Gym, csv, options = {}) {
  const path = join(scratch(), 'rows.csv');
  writeFileSync(path, csv);
  const trainDataset = await Dataset.load(path);
  const warnings = captureWarnings();
  const { rows } = await new Gym({ trainDataset, testDataset: trainDataset.rows.slice(0, 1), ...options }).open(
    settings,
  );
  return { kept: rows.trainDataset, warnings };
}

const rewardFn = () => 0;
const conversationTemplate = [{ role: 'user', content: '{a}{b}' }];

it.each([
  [
    SftGym,
    'prompt,response\n1,x\n,y\n3," "',
    {},
    1,
    [/their prompt is blank. The first is row 2/, /their response is/],
  ],
  [PreferenceGym, 'prompt,chosen,rejected\n1,x,y\n2,,y\n3,x,', {}, 1, [/chosen is blank/, /rejected is blank/]],
  [ReasoningGym, 'question,answer\n1,x\n,y\n3,', { rewardFn }, 2, [/question is blank/, /blank answer, and are used/]],
  [ReasoningGym, 'question,answer\n1,\n2,', { rewardFn }, 2, []],
  [SftGym, 'a,b,response\n1,,x\n,,y', { conversationTemplate }, 1, [/their a and b are blank/]],
])('blank cells are left out or warned of (%#)', async (Gym, csv, options, kept, warnings) => {
  expect(await opened(Gym, csv, options)).toEqual({
    kept,
    warnings: warnings.map((each) => expect.stringMatching(each)),
  });
});

it('a file whose every response is blank is refused', () =>
  expect(opened(SftGym, 'prompt,response\n1,\n2,')).rejects.toThrow('can be used, since their response is blank'));
