import { readFileSync, renameSync, rmdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { ROOT, scratch } from '../support/helpers.js';
import { finch, resolved, written } from './support.js';

const BASE = `algorithm: { name: GRPO, group_size: 2, max_new_tokens: 2 }
network: { model: ${JSON.stringify(join(ROOT, 'test/fixtures/formats/tiny-model'))} }
training: { pop_size: 1, iterations: 1, eval_rows: 2, workers: 0 }
`;
const withRewards = (rewards) => `${BASE}environment: { name: arithmetic, batch_size: 2, rewards: ${rewards} }`;

describe('environment.rewards', () => {
  it('trains on built-in rewards and modules, and resumes after the project has moved', async () => {
    const project = dirname(
      written({
        'run.yaml': withRewards(`[{ name: exact },
          { name: judge, module: judge.mjs, export_name: judge, options: { top_score: 3 }, group: true, weight: 2 }]`),
        'judge.mjs': 'export const judge = (texts, _a, _q, _r, _d, options) => texts.map(() => options.top_score);',
      }),
    );
    expect((await finch(['train', 'run.yaml', '--out', 'run'], { cwd: project })).status).toBe(0);
    // The model's path is relative too, so the folder stays at the same depth.
    const moved = scratch();
    rmdirSync(moved);
    renameSync(project, moved);
    expect(readFileSync(join(moved, 'run/config.yaml'), 'utf8')).toMatch(/module: \.\.\/judge\.mjs\s+export_name/);
    expect(await finch(['resume', 'run', 'training.iterations=2'], { cwd: moved })).toMatchObject({ status: 0 });
    const [names, ...rows] = readFileSync(join(moved, 'run/metrics.csv'), 'utf8')
      .trim()
      .split('\n')
      .map((line) => line.split(','));
    const columns = ['reward.exact', 'reward.judge', 'evalReward.judge', 'fitness'];
    expect(rows.map((row) => columns.map((name) => row[names.indexOf(name)]))).toEqual(
      Array(2).fill(['0', '3', '3', '6']),
    );
  });

  it.each([
    ['[{ name: exakt }]', /no module, and its name is 'exakt'.*"exact"/],
    ['[{ name: a, module: gone.js }]', /line 4: environment.rewards has the module gone.js, but there is no such file/],
    ['[{ name: exact, group: true }]', /group needs .*module/],
    ['[{ name: exact, wieght: 1 }]', /wieght/],
  ])('refuses %s', (rewards, message) => expect(resolved(withRewards(rewards))).rejects.toThrow(message));
});

it("AgileRL's cosine schedule becomes Finch's", async () => {
  const of = async (schedule) =>
    (await resolved(`${BASE}environment: arithmetic\nalgorithm.cosine_lr_schedule_config: ${schedule}`)).algorithm;
  const cosine = { lr_scheduler_type: 'cosine', decay_steps: 50 };
  expect(await of('{ num_epochs: 50, warmup_proportion: 0.1 }')).toMatchObject({ ...cosine, warmup_steps: 0.1 });
  expect(await of('{ num_steps: 50 }')).toMatchObject({ ...cosine, min_lr_ratio: 0.1 });
  expect(await of('{ min_lr_ratio: 0.3, num_steps: 50 }')).toMatchObject({ ...cosine, min_lr_ratio: 0.3 });
  expect(await of('null')).toMatchObject({ lr_scheduler_type: 'constant' });
  await expect(of('{ cycles: 2 }')).rejects.toThrow(/cycles is unknown/);
});
