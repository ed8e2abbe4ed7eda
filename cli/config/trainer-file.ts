// A file for AgentTrainer: its own config, and beside it a section with the classes and the rows.
import { resolve } from 'node:path';
import { TRAINER_ALGORITHMS } from '../../algorithms/agent-trainer.js';
import type { LlmAlgorithm } from '../../src/agent/algorithm/llm-definition.js';
import { parseOptions, type z } from '../../src/core/options.js';
import { ArgumentText, type Override } from '../../src/core/overrides.js';
import { Problems } from '../../src/core/problems.js';
import { freshSeed } from '../../src/core/random.js';
import { messageOf } from '../../src/core/text.js';
import { resolveTrainerConfig, type TrainerConfig } from '../../src/training/spec/trainer-config.js';
import { UsageError } from '../exit.js';
import { assemble } from './assemble.js';
import { after, type Entry, findPath, isAmong, isAt, refuse, snakeCase, type Warnings, whereOf } from './entry.js';
import { expandCode, withoutReplaced } from './resolve.js';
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
  algorithm: LlmAlgorithm;
}

export function isTrainerFile(entries: readonly Entry[]): boolean {
  return entries.some((entry) => after(entry, 'agent_trainer'));
}

function overrideOf(entry: Entry): Override {
  const { path, value, text, file } = entry;
  // A file's text stays text, apart from Python's word for infinity.
  const isTyped = file === undefined || typeof value !== 'string' || /^inf$/i.test(value);
  return { path, value: text !== undefined && isTyped ? new ArgumentText(text) : value, where: whereOf(entry) };
}

/** A length that an argument gives replaces the file's, in either unit. */
function withOneLength(entries: readonly Entry[]): Entry[] {
  const isLength = (entry: Entry): boolean => LENGTHS.some((key) => isAt(entry, key));
  const replaced = entries.some((entry) => isLength(entry) && entry.file === undefined && entry.value !== null);
  return entries.filter((entry) => !(replaced && isLength(entry) && entry.file !== undefined));
}

/** The trainer's message with its keys in snake case. The file's name, and what the user wrote, stay as they are. */
function inSnakeCase(message: string, file: string): string {
  const spell = (part: string): string =>
    part.replace(/'[^'\s]*'|unknown key "[^"]*"|got .*|\b[a-z]+[A-Z]\w*/g, (found) =>
      /^\w+$/.test(found) ? snakeCase(found) : found,
    );
  return message.split(file).map(spell).join(file);
}

function configOf(file: string, entries: readonly Entry[], problems: Problems): Omit<TrainerFile, 'own'> {
  const isOutput = (entry: Entry): boolean => OUTPUTS.some((key) => isAt(entry, key));
  for (const entry of entries.filter(isOutput)) {
    const last = entries.findLast((other) => isAt(other, entry.path.join('.')));
    if (entry === last && entry.value !== null)
      problems.attempt(() => refuse(entry, 'does not apply: all goes in the run folder, which --out names'));
  }
  const defaults = [
    { path: ['runDir'], value: '.' },
    { path: ['tracking', 'report'], value: true },
  ];
  const given = withOneLength(entries.filter((entry) => !isOutput(entry))).map(overrideOf);
  try {
    return resolveTrainerConfig(file, [...defaults, ...given], TRAINER_ALGORITHMS, problems);
  } catch (cause) {
    throw new UsageError(inSnakeCase(messageOf(cause), file), { cause });
  }
}

export function resolveTrainerFile(file: string, given: readonly Entry[], warnings: Warnings): TrainerFile {
  const entries = given.filter(({ path }) => path[0] !== '$schema');
  const isOwn = ({ path }: Entry): boolean => isAmong(path[0], 'version agent_trainer cluster');
  const expanded = withoutReplaced(entries.filter(isOwn).flatMap((entry) => expandCode(entry, CLASSES)));
  const problems = new Problems();
  const { tree } = assemble(trainerFileSchema, expanded, undefined, warnings, problems);
  const { config, algorithm } = configOf(
    file,
    entries.filter((entry) => !isOwn(entry)),
    problems,
  );
  const own = parseOptions(file, trainerFileSchema, tree);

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
  return { own: { ...own, version: CONFIG_VERSION }, config: { ...config, runDir: undefined }, algorithm };
}
