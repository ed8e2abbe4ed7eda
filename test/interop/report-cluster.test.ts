import { copyFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createPopulation, finetuneLlmSft, loadModel, makeEnv, PPO, SFT, trainOnPolicy } from 'finch-rl';
import { expect, it } from 'vitest';
import { ROOT, SMALL, scratch } from '../support/helpers.js';
import { responseGym } from '../support/llm.js';
import { dataOf } from '../support/report.js';
import { LEAK, project, startRedis, startWorker } from './cluster-support.js';

it("a cluster's report has the samples of this machine, and not the Redis password", async () => {
  const [root, redis] = [project(), await startRedis()];
  const [model] = await Promise.all([loadModel(join(root, 'model')), startWorker(redis.url, root)]);
  const train = async (place) => {
    const [runDir, pop] = [scratch(), createPopulation(SFT, { model, size: 2, seed: 1 })];
    await finetuneLlmSft({
      pop,
      env: responseGym(),
      maxSteps: 2,
      evoSteps: 1,
      runDir,
      report: true,
      verbose: false,
      ...place,
    });
    const files = readdirSync(runDir).filter((name) => name.startsWith('report'));
    expect(files).toHaveLength(2);
    for (const name of files) expect(readFileSync(join(runDir, name), 'latin1')).not.toMatch(LEAK);
    return dataOf(join(runDir, 'report.html')).takes;
  };
  const takes = await train({ cluster: { url: redis.url, root } });
  expect(takes[0].samples).toHaveLength(6);
  expect(takes).toEqual(await train({ workers: 0 }));
});

it("a cluster's workers hand back the environment's measures", async () => {
  const [root, redis] = [project(), await startRedis()];
  const module = join(root, 'lander.mjs');
  copyFileSync(join(ROOT, 'test/support/measured-env.ts'), module);
  const [env] = await Promise.all([makeEnv({ module }), startWorker(redis.url, root)]);
  const pop = createPopulation(PPO, { env, size: 1, seed: 1, ...SMALL });
  const records = [];
  const loggers = [{ generation: (record) => void records.push(record) }];
  await trainOnPolicy({ env, pop, maxSteps: 128, loggers, verbose: false, cluster: { url: redis.url, root } });
  expect(records[0].members[0].metrics).toMatchObject({ 'trainInfo.fuel': 7, 'evalInfo.fuel': 7 });
});
