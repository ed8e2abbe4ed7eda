// Measures Finch beside its peers: `npm run bench -- --help`.
//
// Method
// - Each sample is a fresh process. A round takes one sample of each side of each row, the two sides back to back,
//   and the side that goes first changes every round, so a slow period of the machine affects both.
// - Both sides get the settings in settings.ts, the same cores, and may use as many threads as cores.
// - Kernel rows time the steady state: compilation, tracing and warm-up are left out on both sides.
// - Training rows time the whole training call, and not the imports or the construction of agents before it.
//   Worker start-up, tracing, evaluation and evolution are in the time. Only training steps are counted.
// - Training samples last a similar time on both sides, so Finch takes many more steps. No searched hyperparameter
//   changes what a step costs, and networks can shrink only as far as they can grow.
// - Off-policy rows of one agent count only the steps after the learning delay, which is in the time on both sides.
//   A sample of Stable-Baselines3, SBX or AgileRL's MADDPG fails unless it made the stated number of updates per step.
// - Language model rows time steps after a warm-up: as many steps again for Finch, and a shortened step for its
//   peer, which compiles nothing. A peer's sample fails unless its completions have the stated number and length.
// - The release's rows run one program on both sides, each with its own build and its own dependencies.
//
// What still differs
// - Finch spreads its start-up over more steps, and its better-trained agents reset their environments less often.
// - In return, Finch's evaluation episodes soon last the full 500 steps, where AgileRL's, after one generation,
//   are short. Finch also scores a new elite twice, and evaluates once in the rows where its peer does not.
// - AgileRL mutates before its first generation and after its last, where Finch does so only between generations.
//   The extra one is under 2% of its PPO sample and about 3% of its DQN one. It also trains its members in turn, so
//   its second core is mostly idle.
// - SBX is warmed up, so its compilation is not in its time. Finch's tracing is in Finch's.
// - Stable-Baselines3's DQN moves its target network at every update, as Finch does. Its default, a rare full copy,
//   is cheaper. In the off-policy rows it has fused Adam, which AgileRL offers only on a GPU.
// - AgileRL's DQN has a squared loss, where the others have Huber's. Its members see each other's transitions at
//   once, and Finch's from the next generation, so in the first, each of Finch's collects its own batch.
// - Finch's GRPO and DPO times include tokenising, and scoring one held-out row in each generation. TRL's DPO
//   tokenises beforehand.
// - TRL computes a prompt again for each completion or answer. On a CPU its DPO also computes logits for the prompt's
//   tokens, and both trainers compute the entropy, with logging off too. No setting changes these.
// - The peers step Gymnasium's or mpe2's environments and Finch its own: each is measured with what its users would
//   run. The exception is LunarLander, where both step Gymnasium's, Finch in a Python process for each core.
// - AgileRL's MADDPG steps its environments in its own process, which on one core is faster than its usual way.
// - The README's example stops at a target score. The two builds train different members from its seed, so they may
//   need different numbers of generations.
import { accessSync, constants, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { parseArgs } from 'node:util';
import { openGpu } from '#src/engine/index.js';
import { pythonEnv } from '../scripts/python-env.mjs';
import { buildRelease } from '../scripts/release-build.mjs';
import { wholeNumber } from './arguments.js';
import { measurePeak } from './arithmetic.js';
import { deviceRows } from './device-rows.js';
import { describeMachine } from './machine.js';
import { compare, formatNumber, markdown } from './report.js';
import { ROWS, type Row } from './rows.js';
import { takeSample } from './sampler.js';

const USAGE = `Usage: npm run bench -- [--rows A,B] [--rounds N] [--device cuda|webgpu] [--json FILE]

  --rows    ${ROWS.map((row) => row.id).join(', ')}
            "mlp", "matmul", "lunar-lander" and "release" stand for all the rows that begin so. Default: all.
  --rounds  Samples of each side of each row. Default: 4, so that each side goes first twice.
  --device  Measures Finch on that GPU, beside the CPU and PyTorch: nature-dqn, sac, grpo, dpo, decode.
  --json    Also writes the settings, the machine and every sample to FILE.`;

function chooseRows(all: Row[], names: string[]): Row[] {
  const isId = (name: string) => all.some((row) => row.id === name);
  const matches = (row: Row, name: string) => (isId(name) ? row.id === name : row.id.startsWith(`${name}-`));
  const unknown = names.find((name) => !all.some((row) => matches(row, name)));
  if (unknown !== undefined) throw new Error(`There is no row "${unknown}".\n\n${USAGE}`);
  return all.filter((row) => names.some((name) => matches(row, name)));
}

function benchmark(rows: Row[], rounds: number, jsonPath?: string, gpu?: string): void {
  const python = rows.some((row) => row.peer.runtime === 'python') ? pythonEnv('bench') : undefined;
  if (rows.some((row) => row.peer.module === 'release')) buildRelease();
  const machine = { ...describeMachine(python), gpu, peak: gpu ? undefined : measurePeak() };
  const tooWide = rows.find((row) => row.cores > machine.cores);
  if (tooWide) throw new Error(`The row "${tooWide.id}" needs ${tooWide.cores} cores. Choose others with --rows.`);

  const measured = rows.map((row) => ({ row, finch: [] as number[], peer: [] as number[] }));
  for (let round = 1; round <= rounds; round++) {
    const order = round % 2 === 1 ? (['finch', 'peer'] as const) : (['peer', 'finch'] as const);
    for (const { row, ...samples } of measured) {
      for (const side of order) {
        const value = takeSample(row[side], { cores: row.cores, seed: round, python, pinnable: machine.pinnable });
        samples[side].push(value);
        console.error(`Round ${round}/${rounds}  ${row.id}  ${row[side].label}: ${formatNumber(value)} ${row.unit}`);
      }
    }
  }

  const results = measured.map(({ row, finch, peer }) => compare(row, finch, peer));
  console.log(markdown(results, machine, rounds));
  if (jsonPath) writeFileSync(jsonPath, `${JSON.stringify({ machine, rounds, results }, null, 2)}\n`);
}

async function main(): Promise<void> {
  const { values } = parseArgs({
    options: {
      rows: { type: 'string' },
      rounds: { type: 'string' },
      device: { type: 'string' },
      json: { type: 'string' },
      help: { type: 'boolean' },
    },
  });
  if (values.help) {
    console.log(USAGE);
    return;
  }
  const rounds = wholeNumber('rounds', values.rounds ?? '4');
  if (values.json) accessSync(dirname(values.json), constants.W_OK);
  const { device = 'cpu' } = values;
  if (device !== 'cpu' && device !== 'cuda' && device !== 'webgpu')
    throw new Error(`--device must be cpu, cuda or webgpu, got "${device}".`);
  const gpu = device === 'cpu' ? undefined : `${device}: ${(await openGpu(device)).description}`;
  const all = gpu ? deviceRows(device, pythonEnv('bench')) : ROWS;
  benchmark(values.rows === undefined ? all : chooseRows(all, values.rows.split(',')), rounds, values.json, gpu);
}

try {
  await main();
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
