import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createPopulation, finetuneLlmSft, loadModel, SFT } from 'finch-rl';
import { expect, it } from 'vitest';
import { scratch } from '../support/helpers.js';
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
