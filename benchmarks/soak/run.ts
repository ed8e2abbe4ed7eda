// Trains while worker threads are killed at random: `npm run bench:soak -- [--minutes 30]`.
//
// The run must equal, to the bit, a run without kills. That run is made afterwards, for as many generations, so the
// test takes nearly twice `--minutes`. It fails if the two runs differ, or if memory grows.
import { createHash } from 'node:crypto';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import {
  createPopulation,
  DQN,
  type GenerationEvent,
  Mutations,
  makeEnv,
  ReplayBuffer,
  trainOffPolicy,
} from 'finch-rl';
import { wholeNumber } from '../arguments.js';
import { describeMachine } from '../machine.js';

const { values } = parseArgs({ options: { minutes: { type: 'string', default: '30' } } });
const duration = 60_000 * wholeNumber('minutes', values.minutes);

const SIZE = 4;
/** Seconds between kills. A job that is killed three times fails its run, so the minimum is longer than a job. */
const KILL_EVERY = { min: 3, max: 10 };
const PERIODS = 6;
const GROWTH_LIMIT = 1.15;

/** Trains with every file output until `isLast`, and gives a digest of what each generation did and of the files. */
async function train(runDir: string, killFile: string | undefined, isLast: (event: GenerationEvent) => boolean) {
  const env = await makeEnv(new URL('env.mjs', import.meta.url), {
    numEnvs: 8,
    maxEpisodeSteps: 500,
    options: { killFile },
  });
  const digest = createHash('sha256');
  const stop = new AbortController();
  const { fitnesses, population } = await trainOffPolicy({
    env,
    pop: createPopulation(DQN, { env, size: SIZE, seed: 1, net: { maxWidth: 128, maxLayers: 3 } }),
    memory: new ReplayBuffer({ capacity: 200_000 }),
    mutation: new Mutations({ architecture: 0.3, patience: Infinity }),
    maxSteps: Number.MAX_SAFE_INTEGER,
    workers: 2,
    runDir,
    logCsv: true,
    saveElite: true,
    verbose: false,
    signal: stop.signal,
    onGeneration(event) {
      digest.update(JSON.stringify(event.members));
      if (isLast(event)) stop.abort();
    },
  });
  for (const member of population) for (const weights of Object.values(member.weights())) digest.update(weights);
  digest.update(readFileSync(join(runDir, 'elite.safetensors')));
  const rows = readFileSync(join(runDir, 'metrics.csv'), 'utf8').trim().split('\n').length - 1;
  return { generations: fitnesses.length, rows, digest: digest.digest('hex') };
}

const folder = mkdtempSync(join(tmpdir(), 'finch-soak-'));
try {
  const killFile = join(folder, 'kill');
  const peaks = new Array<number>(PERIODS).fill(0);
  const start = performance.now();
  let [requested, nextKill] = [0, 0];
  const timer = setInterval(() => {
    const elapsed = performance.now() - start;
    const period = Math.min(PERIODS - 1, Math.floor((PERIODS * elapsed) / duration));
    peaks[period] = Math.max(peaks[period], Math.round(process.memoryUsage.rss() / 1e6));
    if (elapsed < nextKill || existsSync(killFile)) return;
    writeFileSync(killFile, '');
    requested++;
    nextKill = elapsed + 1000 * (KILL_EVERY.min + Math.random() * (KILL_EVERY.max - KILL_EVERY.min));
  }, 100);
  const soaked = await train(join(folder, 'soaked'), killFile, () => performance.now() - start >= duration).finally(
    () => clearInterval(timer),
  );
  const kills = requested - Number(existsSync(killFile));
  const isFlat = peaks[PERIODS - 1] < GROWTH_LIMIT * peaks[1];
  console.log(`${soaked.generations} generations and ${kills} kills in ${values.minutes} minutes.`);
  console.log(`Peak MB in each of ${PERIODS} periods: ${peaks.join(', ')}. Memory ${isFlat ? 'is flat' : 'GROWS'}.`);

  const undisturbed = await train(
    join(folder, 'calm'),
    undefined,
    ({ generation }) => generation === soaked.generations,
  );
  const isIdentical = kills > 0 && soaked.digest === undisturbed.digest && soaked.rows === SIZE * soaked.generations;
  console.log(
    `Records, weights, elite and CSV rows ${isIdentical ? 'equal' : 'DIFFER FROM'} those of a run with no kills.`,
  );
  const { cpu, cores, system } = describeMachine();
  console.log(`${cpu}, ${cores} cores, ${system}.`);
  if (!isFlat || !isIdentical) process.exitCode = 1;
} finally {
  rmSync(folder, { recursive: true, force: true });
}
