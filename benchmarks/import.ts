// Measures how long a new process takes to import the package, and to run the main example: `npm run bench:import`.
// Both are plain JavaScript under plain Node, taken in turns, so that a slow spell of the machine falls on both.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { transformSync } from 'esbuild';
import { describeMachine } from './machine.js';
import { summarize } from './report.js';

const { values } = parseArgs({ options: { rounds: { type: 'string', default: '11' } } });
const rounds = Number(values.rounds);
if (!Number.isInteger(rounds) || rounds < 1)
  throw new Error(`--rounds must be a whole number of at least 1, got "${values.rounds}".`);

const entry = JSON.stringify(import.meta.resolve('finch-rl'));
const example = readFileSync(new URL('../examples/cartpole.ts', import.meta.url), 'utf8');
const folder = mkdtempSync(join(tmpdir(), 'finch-import-'));
writeFileSync(
  join(folder, 'import.mjs'),
  `const start = performance.now(); await import(${entry}); console.log(performance.now() - start);`,
);
writeFileSync(join(folder, 'train.mjs'), transformSync(example, { loader: 'ts' }).code.replace('"finch-rl"', entry));

const run = (script: string): string =>
  execFileSync(process.execPath, [script], { cwd: folder, encoding: 'utf8', stdio: 'pipe' });

function summary(samples: number[]): string {
  const { median, min, max } = summarize(samples);
  const whole = (value: number): string => Math.round(value).toLocaleString('en-US');
  return `${whole(median)} (${whole(min)}–${whole(max)})`;
}

const imports: number[] = [];
const trainings: number[] = [];
try {
  for (let round = 0; round < rounds; round++) {
    imports.push(Number(run('import.mjs')));
    const start = performance.now();
    run('train.mjs');
    trainings.push(performance.now() - start);
  }
} finally {
  rmSync(folder, { recursive: true, force: true });
}

const { cpu, cores, system, versions } = describeMachine();
console.log(`| Work | Milliseconds |
| --- | --- |
| Importing the package | ${summary(imports)} |
| From starting Node to a trained, saved and scored CartPole elite | ${summary(trainings)} |

Median (min–max) of ${rounds} rounds. ${cpu}, ${cores} cores, ${system}. Node ${versions.Node}.`);
