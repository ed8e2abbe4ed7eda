// `npm run gpu:check -- [--out FILE] [--only A,B]`: checks the CUDA back end on this machine's card, measures it, and
// writes the results. On the stand-in driver it rehearses at small sizes. FINCH_PYTHON names the Python that has PyTorch,
// transformers and PEFT. Each part is a process of its own, so one that crashes leaves the others to run.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import 'finch-rl';
import { kernelHash } from '#src/node/gpu/cuda/compiler.js';
import { openCuda } from '#src/node/gpu/cuda/open.js';
import { cardRows, measureRow } from '../../benchmarks/card.js';
import { writeTinyModel } from '../support/tiny-model.js';

/** No part starts after the first of these times, and none runs past the second. */
const [LAST_START_MS, END_MS] = [520_000, 590_000];
const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const python = process.env.FINCH_PYTHON || 'python3';

const qwen = (width, inner, layers, heads, keyHeads, vocabulary, tied) => ({
  ...{ hidden_size: width, intermediate_size: inner, num_hidden_layers: layers, num_attention_heads: heads },
  ...{ num_key_value_heads: keyHeads, vocab_size: vocabulary, tie_word_embeddings: tied },
});
const REAL_SHAPES = {
  'Qwen2.5-0.5B': qwen(896, 4864, 24, 14, 2, 151_936, true),
  'Qwen2.5-1.5B': qwen(1536, 8960, 28, 12, 2, 151_936, true),
  'Qwen2.5-7B, two layers': qwen(3584, 18_944, 2, 28, 4, 152_064, false),
};

const { values: flags } = parseArgs({ options: { out: { type: 'string' }, only: { type: 'string' } } });
const gpu = await openCuda().catch((error) => {
  console.error(`gpu:check can't open CUDA: ${error.message}`);
  process.exit(1);
});
const isRehearsal = !gpu.isHardware;
const scale = isRehearsal ? 'small' : 'large';
const shapes = isRehearsal ? { 'A small Qwen2': qwen(56, 96, 2, 7, 1, 8300, true) } : REAL_SHAPES;
const scratch = mkdtempSync(join(tmpdir(), 'finch-gpu-'));
const models = join(scratch, 'models');
const out = resolve(flags.out ?? join(process.env.OUT ?? join(ROOT, '.cache'), 'gpu-check.json'));
const results = {
  gpu: gpu.description,
  isRehearsal,
  kernelHash: kernelHash(),
  node: process.version,
  checks: [],
  speed: [],
};

function save() {
  mkdirSync(dirname(out), { recursive: true });
  writeFileSync(out, `${JSON.stringify({ ...results, seconds: Math.round(performance.now() / 1000) }, null, 2)}\n`);
}

/** `ok` is null for a check that could not be run here. */
function record(name, ok, detail) {
  results.checks.push({ name, ok, detail });
  console.log(`${ok ? 'ok     ' : ok === null ? 'NOT RUN' : 'FAILED '} ${name}${detail ? `: ${detail}` : ''}`);
  save();
}

/** Runs a program, and returns its lines of JSON. If it fails, that is recorded too. */
function linesOf([command, ...args], variables = {}, seconds = 180) {
  const timeout = Math.ceil(Math.max(1, Math.min(1000 * seconds, END_MS - performance.now())));
  const env = { ...process.env, ...variables };
  const { status, signal, error, stdout, stderr } = spawnSync(command, args, {
    cwd: ROOT,
    env,
    timeout,
    encoding: 'utf8',
    killSignal: 'SIGKILL',
  });
  const lines = (stdout ?? '').split('\n');
  const others = [...lines.filter((line) => !line.startsWith('{')), stderr ?? ''].join('\n').trim().slice(-1500);
  if (status !== 0)
    record(
      [command, ...args].join(' ').slice(-120),
      false,
      `${error?.message ?? signal ?? `status ${status}`}\n${others}`,
    );
  return lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
}

const script = (name, ...args) => [process.execPath, '--import', 'tsx', `test/gpu/${name}.ts`, ...args];
const EXACT = { FINCH_CUDA_EXACT: '1' };

let hasModels = false;
function makeModels() {
  if (hasModels) return;
  for (const name in shapes) {
    writeTinyModel(join(models, name));
    rmSync(join(models, name, 'model.safetensors'));
  }
  linesOf([python, 'test/gpu/reference.py', 'make', models, JSON.stringify(shapes)]);
  hasModels = true;
}

const PARTS = {
  kernels() {
    const lines = [
      ...linesOf(script('kernels', scale)),
      ...linesOf(script('kernels', scale, 'bfloat16'), EXACT).map((line) => ({
        ...line,
        name: `${line.name}, exactly`,
      })),
    ];
    for (const { name, ok, detail } of lines) record(name, ok, detail);
  },

  sanitizer() {
    if (isRehearsal) return record('compute-sanitizer', null, 'it needs a card');
    if (spawnSync('compute-sanitizer', ['--version']).error)
      return record('compute-sanitizer', null, 'it is not on the PATH');
    for (const tool of ['memcheck', 'racecheck']) {
      // The pattern leaves out the case that fails an allocation on purpose, which the tool would report.
      const command = [
        'compute-sanitizer',
        '--tool',
        tool,
        '--error-exitcode',
        '1',
        ...script('kernels', 'small', '^(?!an allocation)'),
      ];
      const before = results.checks.length;
      const lines = linesOf(command, { FINCH_CUDA_ISOLATE: '1' }, 60);
      if (results.checks.length === before)
        record(`compute-sanitizer's ${tool}`, lines.length > 0, `${lines.length} cases`);
    }
  },

  updates() {
    for (const { name, error, seconds: _, moved = 1, leaked = 0, ...gaps } of linesOf(
      script('learners', 'cuda', '^(update|generation|training|acting)'),
    )) {
      const gap = Math.max(...Object.values(gaps).map((value) => value ?? Infinity));
      record(name, !error && gap < 1e-3 && moved > 0 && leaked === 0, error ?? `gap ${gap.toExponential(1)}`);
    }
  },

  learning() {
    for (const [name, gain] of Object.entries({ PPO: 150, GRPO: 0.3 }))
      for (const { before, after } of linesOf(
        script('learning', 'cuda', name, join(scratch, name)),
        {},
        isRehearsal ? 300 : 60,
      ))
        record(`${name} learns`, after - before > gain, `from ${before.toFixed(2)} to ${after.toFixed(2)}`);
  },

  models() {
    makeModels();
    for (const name in shapes)
      for (const [mode, variables] of Object.entries({ exact: EXACT, bfloat16: {} }))
        linesOf(script('model', join(models, name), join(models, name, `result-${mode}`)), variables);
    for (const { model, mode, logits, gradient } of linesOf([python, 'test/gpu/reference.py', 'compare', models])) {
      const detail = `logits ${logits.toExponential(1)}, gradient ${gradient.toExponential(1)}`;
      record(
        `${model} against transformers and PEFT, ${mode}`,
        Math.max(logits, gradient) < (mode === 'exact' ? 1e-3 : 5e-2),
        detail,
      );
    }
  },

  speed() {
    makeModels();
    const timed = Object.keys(shapes)
      .slice(0, 2)
      .map((name) => [name, join(models, name)]);
    for (const row of cardRows(Object.fromEntries(timed), isRehearsal)) {
      attempt(row.work, () => {
        const { finch, peer, ratio } = measureRow(row, python);
        results.speed.push({ work: row.work, unit: row.unit, finch, peer, ratio });
        console.log(
          `        ${row.work}: ${finch.toPrecision(3)} against PyTorch's ${peer.toPrecision(3)} ${row.unit}, ${ratio.toFixed(2)}×`,
        );
        save();
      });
    }
  },
};

function attempt(name, part) {
  if (performance.now() > LAST_START_MS) return record(name, null, 'time ran out. Run it with --only');
  try {
    part();
  } catch (error) {
    record(name, false, error.message);
  }
}

try {
  const chosen = flags.only?.split(',') ?? Object.keys(PARTS);
  const unknown = chosen.find((name) => !Object.hasOwn(PARTS, name));
  if (unknown) throw new Error(`--only has "${unknown}". The parts are ${Object.keys(PARTS).join(', ')}.`);
  console.log(`${gpu.description}\nKernels: ${results.kernelHash}`);
  for (const name of chosen) attempt(name, PARTS[name]);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
const [passed, failed, notRun] = [true, false, null].map(
  (wanted) => results.checks.filter(({ ok }) => ok === wanted).length,
);
console.log(
  `${passed} passed, ${failed} failed, ${notRun} not run${isRehearsal ? ', in a rehearsal whose times mean nothing' : ''}. Results: ${out}`,
);
process.exit(Number(failed > 0));
