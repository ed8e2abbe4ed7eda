// A file for AgentTrainer: its own config, and beside it a section with the classes and the rows.
import { resolve } from 'node:path';
import { TRAINER_ALGORITHMS } from '../../algorithms/agent-trainer.js';
import { parseOptions, type z } from '../../src/core/options.js';
import { ArgumentText, type Override } from '../../src/core/overrides.js';
import { freshSeed } from '../../src/core/random.js';
import { foldName, messageOf } from '../../src/core/text.js';
import { resolveTrainerConfig, type TrainerConfig } from '../../src/training/spec/trainer-config.js';
import { UsageError } from '../exit.js';
import { assemble } from './assemble.js';
import { after, type Entry, findPath, isAmong, isAt, refuse, type Warnings, whereOf } from './entry.js';
import { expandCode } from './resolve.js';
import { CONFIG_VERSION, trainerFileSchema } from './schema.js';

const CLASSES = ['agent_class', 'env_class', 'workflow_class'].map((name) => `agent_trainer.${name}`);
const OUTPUTS = [
  'run_dir',
  'save_elite',
  'elite_path',
  'checkpoint.path',
  'checkpoint.resume',
  'tracking.log_csv',
  'trainer.default_local_dir',
];
const LENGTHS = ['training.max_steps', 'training.num_epochs'];

export interface TrainerFile {
  own: z.output<typeof trainerFileSchema>;
  config: TrainerConfig;
}

export function isTrainerFile(entries: readonly Entry[]): boolean {
  return entries.some((entry) => after(entry, 'agent_trainer'));
}

function overrideOf({ path, value, text, file }: Entry): Override {
  // A file's text stays text, apart from Python's word for infinity.
  const isTyped = file === undefined || typeof value !== 'string' || /^inf$/i.test(value);
  return { path, value: text !== undefined && isTyped ? new ArgumentText(text) : value };
}

/** A length that an argument gives replaces the file's, in either unit. */
function withOneLength(entries: readonly Entry[]): Entry[] {
  const isLength = (entry: Entry): boolean => LENGTHS.some((key) => isAt(entry, key));
  const replaced = entries.some((entry) => isLength(entry) && entry.file === undefined && entry.value !== null);
  return entries.filter((entry) => !(replaced && isLength(entry) && entry.file !== undefined));
}

function configOf(file: string, entries: readonly Entry[]): TrainerConfig {
  for (const entry of entries) {
    const isOutput = OUTPUTS.some((key) => isAt(entry, key));
    if (isOutput && entry.value !== null)
      refuse(entry, 'does not apply: all goes in the run folder, which --out names');
  }
  const defaults = [
    { path: ['runDir'], value: '.' },
    { path: ['tracking', 'report'], value: true },
  ];
  try {
    return resolveTrainerConfig(file, [...defaults, ...withOneLength(entries).map(overrideOf)], TRAINER_ALGORITHMS)
      .config;
  } catch (cause) {
    const problem = messageOf(cause).replace(file, '');
    // The first key that the message names is the one at fault. A later one is a suggestion.
    const places = entries.map(({ path }) => foldName(problem).indexOf(foldName(path.join('.'))));
    const culprit = entries[places.lastIndexOf(Math.min(...places.filter((at) => at >= 0)))];
    throw new UsageError(`${culprit ? whereOf(culprit) : file}${problem}`, { cause });
  }
}

export function resolveTrainerFile(file: string, given: readonly Entry[], warnings: Warnings): TrainerFile {
  const entries = given.filter(({ path }) => path[0] !== '$schema');
  const isOwn = ({ path }: Entry): boolean => isAmong(path[0], 'version agent_trainer cluster');
  const expanded = entries.filter(isOwn).flatMap((entry) => expandCode(entry, CLASSES));
  const own = parseOptions(file, trainerFileSchema, assemble(trainerFileSchema, expanded, undefined, warnings).tree);
  const config = configOf(
    file,
    entries.filter((entry) => !isOwn(entry)),
  );

  const found = (path: string): string => {
    const source = entries.findLast(({ value }) => [value].flat().includes(path));
    return findPath(source ?? {}, path) ?? path;
  };
  const { model, data, tracking } = config;
  model.name = found(model.name);
  model.adapter &&= found(model.adapter);
  data.trainFiles &&= [data.trainFiles].flat().map(found);
  data.valFiles &&= [data.valFiles].flat().map(found);
  tracking.trajectories &&= resolve(tracking.trajectories);
  if (typeof tracking.report === 'string') tracking.report = resolve(tracking.report);
  config.seed ??= freshSeed();
  return { own: { ...own, version: CONFIG_VERSION }, config: { ...config, runDir: undefined } };
}
