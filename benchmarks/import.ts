// Measures how long a new process takes to import the package, and to run the main example: `npm run bench:import`.
// Both run as plain JavaScript under plain Node. They alternate, so that a slow period of the machine affects both.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { transformSync } from 'esbuild';
import { wholeNumber } from './arguments.js';
import { describeMachine } from './machine.js';
import { summarize } from './report.js';

const { values } = parseArgs({ options: { rounds: { type: 'string', default: '10' } } });
const rounds = wholeNumber('rounds', values.rounds);

const entry = JSON.stringify(import.meta.resolve('finch-rl'));
const example = readFileSync(new URL('../examples/cartpole.ts', import.meta.url), 'utf8');
const folder = mkdtempSync(join(tmpdir(), 'finch-import-'));
writeFileSync(
  join(folder, 'import.mjs'),
  `const start = performance.now(); await import(${entry}); console.log(performance.now() - start);`,
);
const script = transformSync(example, { loader: 'ts' }).code.replace('"finch-rl"', entry);
if (!script.includes('seed: 1 ')) throw new Error('The example has no seed to vary.');

const run = (script: string): string =>
  execFileSync(process.execPath, [script], { cwd: folder, encoding: 'utf8', stdio: 'pipe' });

function summary(samples: number[]): string {
  const { median, min, max } = summarize(samples);
  const whole = (value: number): string => Math.round(value).toLocaleString('en-US');
  return `${whole(median)} (${whole(min)}–${whole(max)})`;
}

const imports: number[] = [];
const trainings: number[] = [];
const returns: number[] = [];
try {
  for (let round = 0; round < rounds; round++) {
    imports.push(Number(run('import.mjs')));
    writeFileSync(join(folder, 'train.mjs'), script.replace('seed: 1 ', `seed: ${round + 1} `));
    const start = performance.now();
    const printed = run('train.mjs');
    trainings.push(performance.now() - start);
    returns.push(Number(printed.match(/averages (\S+)/)?.[1]));
  }
} finally {
  rmSync(folder, { recursive: true, force: true });
}

const { cpu, cores, system, versions } = describeMachine();
console.log(`| Work | Milliseconds |
| --- | --- |
| Importing the package | ${summary(imports)} |
| From starting Node to a trained, saved and scored CartPole elite | ${summary(trainings)} |

Median (min–max) of ${rounds} rounds, with seeds from 1. The elites score ${summary(returns)} on new episodes.
${cpu}, ${cores} cores, ${system}. Node ${versions.Node}.`);
