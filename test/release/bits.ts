import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { parse as parseCsv } from 'csv-parse/sync';
import { parse as parseYaml } from 'yaml';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

export const BITS_FILE = here('../fixtures/release/bits.json');

const FINCH = 'node_modules/finch-rl/dist/cli/main.js';

const CLI_FILES = {
  'short-ppo.yaml': `
algorithm: { name: PPO, learn_step: 64, batch_size: 32, update_epochs: 2 }
environment: { name: CartPole-v1, num_envs: 4 }
network: { hidden: [16, 16] }
mutation: { rl_hp_selection: { batch_size: { min: 16, max: 64 } } }
selection_strategy: { grace: 2 }
training: { pop_size: 3, max_steps: 384, evo_steps: 128, eval_steps: 100, seed: 1, workers: 0 }
`,
  'short-grpo.yaml': `
algorithm: { name: GRPO, lr: 0.1, group_size: 4, max_new_tokens: 3 }
environment: { name: arithmetic, batch_size: 2, reward: ./reward.mjs }
network: { model: ./tiny-model }
mutation: { rl_hp_selection: { lr: { min: 0.05, max: 0.5 } } }
selection_strategy: { grace: 2 }
training: { pop_size: 2, iterations: 4, evo_steps: 2, eval_rows: 4, seed: 1, workers: 0 }
`,
  'reward.mjs':
    'export default (text) => [...text].reduce((sum, letter) => sum + (letter.charCodeAt(0) % 17), 0) / 32;',
  'short-agent.yaml': `
agent_trainer:
  env_class: ./turns.mjs
  train_dataset: [{ question: a }, { question: b }, { question: c }, { question: d }]
  val_dataset: [{ question: e }, { question: f }]
agent_args: { system_prompt: be brief }
model: { name: ./tiny-model }
algorithm: { name: LLMREINFORCE, group_size: 3, max_new_tokens: 3 }
data: { train_batch_size: 2 }
rollout: { max_turns: 2 }
training: { max_steps: 4 }
evolution: { evo_steps: 2, tournament: { grace: 2 } }
tracking: { trajectories: runs/cli-agent/trajectories.jsonl }
seed: 1
workers: 0
`,
  'turns.mjs': `
import { TextEnv } from 'finch-rl';
import reward from './reward.mjs';
export default class Turns extends TextEnv {
  step = (text) => ({ observation: 'more', reward: reward(text) });
}`,
  // Starting Node and loading Finch take most of a dry run's time, so one process runs the program for every config.
  'dry-runs.mjs': `
import { existsSync } from 'node:fs';
for (const name of process.argv.splice(2)) {
  const seed = name === 'agent' ? 'seed=1' : 'training.seed=1';
  const file = 'configs/' + name + '.yaml';
  process.argv.splice(2, Infinity, 'train', existsSync(file) ? file : name, seed, '--dry-run', '--json');
  await import('./${FINCH}?' + name);
}`,
};

/** The configs that came with the release. Those that have changed since are kept in ../fixtures/release/configs. */
const CONFIGS =
  'agent cqn ddpg dpo dqn grpo ippo llmppo llmreinforce maddpg matd3 ppo-pixels ppo-recurrent ppo rainbow sac sft td3 td3bc'.split(
    ' ',
  );

const hash = (data) => createHash('sha256').update(data).digest('hex').slice(0, 16);
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
const without = (object, unwanted) => Object.fromEntries(Object.entries(object).filter(([key]) => !unwanted.test(key)));
const parseLines = (text) =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

/** A safetensors file, less its checksums, which depend on paths and on the order of keys. */
function parseTensors(bytes) {
  const start = 8 + Number(bytes.readBigUInt64LE());
  const { __metadata__, ...tensors } = JSON.parse(bytes.subarray(8, start));
  return {
    metadata: JSON.parse(__metadata__?.finch ?? '{}', (key, value) => (key === 'sha256' ? undefined : value)),
    tensors: mapValues(tensors, ({ dtype, shape, data_offsets: [from, to] }) => {
      return `${dtype} [${shape}] ${hash(bytes.subarray(start + from, start + to))}`;
    }),
  };
}

/** The contents of a file or folder as plain data, less the times that it records. */
function read(path) {
  if (statSync(path).isDirectory())
    return Object.fromEntries(readdirSync(path).map((name) => [name, read(join(path, name))]));
  if (path.endsWith('.safetensors')) return parseTensors(readFileSync(path));
  const text = readFileSync(path, 'utf8');
  if (path.endsWith('.csv')) return parseCsv(text, { columns: true }).map((row) => without(row, /second/i));
  if (path.endsWith('.jsonl')) return parseLines(text);
  // The release wrote absolute paths into a run's config, where they are now relative to it.
  const absolute = (_, value) => (/^\.\.?\//.test(value) && !Array.isArray(value) ? join(path, '..', value) : value);
  return path.endsWith('.yaml') ? parseYaml(text, absolute) : JSON.parse(text);
}

function readRun(folder) {
  const error = join(folder, 'error.txt');
  if (existsSync(error)) throw new Error(`The run in ${folder} failed: ${readFileSync(error, 'utf8')}`);
  const names = readdirSync(folder).filter((name) => !/^(checkpoints|report.*|\..*)$/.test(name));
  return Object.fromEntries(names.map((name) => [name, read(join(folder, name))]));
}

/** Fields of records and settings that the release did not have. */
const ADDED_FIELDS = /^(totalSteps|share|witness|newElite)$/;

/** Hyperparameters that the release did not have, at the defaults that do what it did. */
const ADDED_DEFAULTS = {
  warmupsteps: '0',
  lrschedulertype: 'constant',
  decaysteps: '0',
  minlrratio: '0',
  weightdecay: '0',
  referencepolicy: 'base',
};
const isAddedName = (item) => typeof item === 'string' && Object.hasOwn(ADDED_DEFAULTS, item.toLowerCase());
const isAddedDefault = (key, value) =>
  typeof value !== 'object' && ADDED_DEFAULTS[key.replace(/^hp\.|_/g, '').toLowerCase()] === String(value);

/** Sorts the keys of objects, replaces each folder with its placeholder, and spells out numbers that JSON lacks. */
function canonical(value, folders) {
  if (typeof value === 'string') {
    let text = value;
    for (const [placeholder, folder] of Object.entries(folders))
      text = text.replaceAll(pathToFileURL(folder).href, `file:${placeholder}`).replaceAll(folder, placeholder);
    return text === value ? value : text.replaceAll('\\', '/');
  }
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  // A member from a config lists the names of all its hyperparameters as chosen.
  if (Array.isArray(value)) return value.filter((item) => !isAddedName(item)).map((item) => canonical(item, folders));
  if (value === null || typeof value !== 'object') return value;
  const keys = Object.keys(without(value, ADDED_FIELDS))
    .filter((key) => !isAddedDefault(key, value[key]))
    .sort();
  return Object.fromEntries(keys.map((key) => [key, canonical(value[key], folders)]));
}

/** Trains every run with the built package in the folder `build`, and gives what each left, by run and by part. */
export async function trainAll(build) {
  const project = realpathSync(mkdtempSync(join(tmpdir(), 'finch-')));
  const node = async (...args) => {
    const env = { ...without(process.env, /^FINCH_/), FINCH_KERNELS: 'wasm' };
    return (await promisify(execFile)(process.execPath, args, { cwd: project, env })).stdout;
  };
  const runs = {};
  const finch = async (name, ...args) => {
    const stdout = await node(FINCH, ...args, '--json');
    return { ...readRun(join(project, 'runs', name)), stdout: without(JSON.parse(stdout), /second/i) };
  };
  try {
    mkdirSync(join(project, 'node_modules'));
    symlinkSync(build, join(project, 'node_modules/finch-rl'), 'junction');
    cpSync(here('../fixtures/formats/tiny-model'), join(project, 'tiny-model'), { recursive: true });
    cpSync(here('../fixtures/release/configs'), join(project, 'configs'), { recursive: true });
    cpSync(here('runs.mjs'), join(project, 'runs.mjs'));
    for (const [name, text] of Object.entries(CLI_FILES)) writeFileSync(join(project, name), text);

    await node('runs.mjs');
    for (const name of readdirSync(join(project, 'runs'))) runs[name] = readRun(join(project, 'runs', name));

    for (const config of ['ppo', 'grpo', 'agent']) {
      const name = `cli-${config}`;
      runs[name] = await finch(name, 'train', `short-${config}.yaml`, '--out', `runs/${name}`);
    }
    runs['cli-resume'] = await finch('cli-ppo', 'resume', 'runs/cli-ppo', 'training.max_steps=640');

    const documents = parseLines(await node('dry-runs.mjs', ...CONFIGS));
    runs['cli-dry-run'] = Object.fromEntries(CONFIGS.map((name, i) => [name, documents[i] ?? null]));
    return canonical(runs, { '<project>': project, '<package>': realpathSync(build) });
  } finally {
    rmSync(project, { recursive: true, force: true });
  }
}

export const digestsOf = (runs) => mapValues(runs, (parts) => mapValues(parts, (part) => hash(JSON.stringify(part))));
