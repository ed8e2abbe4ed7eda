// AgileRL's older form, with INIT_HP, MUTATION_PARAMS and NET_CONFIG, in terms of its manifest.
import { ALGORITHMS } from '../../algorithms/built-in.js';
import { foldName, suggest } from '../../src/core/text.js';
import { after, type Entry, isAmong, isAt, moved, refuse, snakeCase, type Warnings } from './entry.js';

const RENAMED: Record<string, string> = {
  ALGO: 'algorithm.name',
  ENV_NAME: 'environment.name',
  ENV: 'environment.name',
  TOURN_SIZE: 'selection_strategy.tournament_size',
  ELITISM: 'selection_strategy.elitism',
  MEMORY_SIZE: 'replay_buffer.max_size',
  PER: 'replay_buffer.per_buffer',
  ALPHA: 'replay_buffer.alpha',
  CHECKPOINT: 'training.checkpoint_steps',
  NUM_BATCHES: 'training.iterations',
  MODEL_NAME: 'network.model',
  MAX_CONTEXT_LENGTH: 'network.max_context_length',
  LORA: 'network.lora_config',
  LORA_R: 'network.lora_config.r',
  LORA_ALPHA: 'network.lora_config.lora_alpha',
  LORA_DROPOUT: 'network.lora_config.lora_dropout',
  LORA_BIAS: 'network.lora_config.bias',
  TARGET_MODULES: 'network.lora_config.target_modules',
  WANDB: 'tracking.wb',
};

/** Keys that keep their names, by the section that they go to. Any other is the algorithm's. */
const SECTIONS = {
  environment: 'NUM_ENVS DATASET MINARI_DATASET_ID REMOTE MAX_REWARD ENV_TYPE MAX_TURNS',
  training: `MAX_STEPS EVO_STEPS POP_SIZE POPULATION_SIZE TARGET_SCORE EVAL_STEPS EVAL_LOOP LEARNING_DELAY EPS_START
    EPS_END EPS_DECAY SUM_SCORES EVALUATION_INTERVAL NUM_EPOCHS EPISODE_STEPS CHECKPOINT_STEPS CHECKPOINT_PATH`,
  tracking: 'WANDB_API_KEY WANDB_PROJECT WANDB_ENTITY WANDB_RUN_NAME',
};

const PROBABILITIES = 'NO_MUT ARCH_MUT NEW_LAYER PARAMS_MUT ACT_MUT RL_HP_MUT';
const RANGES = 'mutation.rl_hp_selection';

const HYPERPARAMETERS = [...new Set(ALGORITHMS.flatMap(({ hyperparameters }) => Object.keys(hyperparameters)))];

function fromInitHp(entry: Entry, [name, ...rest]: string[]): Entry[] {
  // Every such file has CHANNELS_LAST. False there means that the script's own wrapper orders the channels.
  if (isAmong(name, 'CHANNELS_LAST')) return [moved(entry, 'environment.swap_channels', rest, entry.value || null)];
  const renamed = Object.entries(RENAMED).find(([old]) => isAmong(name, old));
  if (renamed) return [moved(entry, renamed[1], rest)];
  const [section = 'algorithm'] = Object.entries(SECTIONS).find(([, names]) => isAmong(name, names)) ?? [];
  return [moved(entry, section, [name, ...rest])];
}

function fromMutationParams(entry: Entry, [name, ...rest]: string[]): Entry[] {
  if (isAmong(name, PROBABILITIES)) return [moved(entry, 'mutation.probabilities', [name, ...rest])];
  if (isAmong(name, 'MUT_SD')) return [moved(entry, 'mutation.mutation_sd', rest)];
  const [, end, hyperparameter] = name.match(/^(min|max)_?(.+)$/i) ?? [];
  return [end ? moved(entry, RANGES, [hyperparameter, end, ...rest]) : moved(entry, 'mutation', [name, ...rest])];
}

/** A list of names as RL_HP_SELECTION searches just those, each in its MIN_ to MAX_ range. */
function applySelection(entries: Entry[], warnings: Warnings): Entry[] {
  const list = entries.findLast((entry) => isAt(entry, RANGES) && Array.isArray(entry.value));
  if (!list) return entries;
  const names = (list.value as unknown[]).map((name) =>
    typeof name === 'string' ? name : refuse(list, 'must list names'),
  );
  return entries.flatMap((entry) => {
    const [name] = after(entry, RANGES) ?? [];
    if (entry === list) return [[], ...names.map((each) => [each])].map((rest) => moved(list, RANGES, rest, {}));
    if (name === undefined) return Array.isArray(entry.value) && isAt(entry, RANGES) ? [] : [entry];
    const isListed = names.some((listed) => foldName(listed) === foldName(name));
    // An unknown name goes on, to be refused.
    return isListed || entry.file === undefined || !isAmong(name, HYPERPARAMETERS.join(' '))
      ? [entry]
      : warnings.ignored(entry);
  });
}

/** Whether the user wrote this key in the older form, whose files mix the settings of several algorithms. */
export function isOlderForm({ key }: Entry): boolean {
  return isAmong(key.split('.')[0], 'INIT_HP MUTATION_PARAMS');
}

/** Advice that names the key of the older form which is nearest to an unknown one. */
export function olderAdviceOn({ key }: Entry): string {
  const [section, name] = key.split('.');
  const own = HYPERPARAMETERS.map((each) => snakeCase(each).toUpperCase());
  const known = isAmong(section, 'INIT_HP')
    ? [...Object.keys(RENAMED), ...Object.values(SECTIONS).join(' ').split(/\s+/), ...own]
    : [
        ...`${PROBABILITIES} MUT_SD RAND_SEED RL_HP_SELECTION`.split(' '),
        ...own.flatMap((each) => [`MIN_${each}`, `MAX_${each}`]),
      ];
  return suggest(name, known).replace(/^Known.*/, 'The keys are listed in docs/from-agilerl.md.');
}

export function fromOlderForm(entries: readonly Entry[], warnings: Warnings): Entry[] {
  const translated = entries.flatMap((entry) => {
    const [section, ...rest] = entry.path;
    if (isAmong(section, 'NET_CONFIG')) return [moved(entry, 'network', rest)];
    if (isAmong(section, 'DISTRIBUTED_TRAINING')) return warnings.ignored(entry);
    if (!isOlderForm(entry)) return [entry];
    if (rest.length === 0) return entry.text === undefined ? [] : refuse(entry, 'must be a section');
    return isAmong(section, 'INIT_HP') ? fromInitHp(entry, rest) : fromMutationParams(entry, rest);
  });
  return applySelection(translated, warnings);
}
