// Messages are written with the library's names for options. This file rewrites them with the keys of a config.
import type { AlgorithmBase } from '../../agent/algorithm/definition.js';
import { isLlmKind } from '../../agent/algorithm/llm-definition.js';
import { messageOf } from '../../core/text.js';
import { rewordWarnings } from '../../core/warn.js';
import { optionsFor } from './spec.js';

/** How one entrance spells the library's options. */
export interface KeyNames {
  /** From a name in the library, such as `maxSteps` or `hp.lr`, to the entrance's key. */
  keys: ReadonlyMap<string, string>;
  /** What an error starts with, in place of the name of a function that the user did not call. */
  owner: string;
}

/** The start of Finch's own errors about options. Any other error may be the user's, and is left as it is. */
const OWNER =
  /^(?:train(?:MultiAgent)?O[nf]\w+|trainSelfPlay|finetuneLlm\w+|createPopulation|makeEnv|AgentTrainer|(?:Reasoning|Preference|Sft)Gym|\w*Mutations|\w+Selection): |^(?=resume: )/;

/** Text in quotes, which is passed over, or a name that is no part of a path or of a longer key. */
const TOKEN = /"[^"\n]*"|(?<!\w)'[^'\n]*'|(?<![\w./\\-])(?:(?:hp|net|data)\.)?[a-zA-Z]\w*(?![\w/\\(-]|\.\w)/g;

/** Whether a plain word such as `resume` names an option, as in "pass it as resume," but not in "the run to resume". */
function namesOption(before: string, after: string): boolean {
  if (before === '') return /^(:|,| is | must | needs | does not )/.test(after);
  return /\b(as|set|give|lower|raise|range in) $/i.test(before) && /^($|[.,:]| or | to )/.test(after);
}

function respell(text: string, { keys }: KeyNames): string {
  return text
    .replace(/ (?:to|in) (?:createPopulation|makeEnv)\b|(?<=[Gg]ive) createPopulation\b/g, '')
    .replace(TOKEN, (name: string, at: number, whole: string) => {
      const key = keys.get(name);
      if (key === undefined) return name;
      return /[A-Z.]/.test(name) || namesOption(whole.slice(0, at), whole.slice(at + name.length)) ? key : name;
    });
}

/** Respells a message up to where it quotes an error that may be the user's own. */
function respellOwnPart(message: string, names: KeyNames, quoted = ''): string {
  const starts = [quoted ? message.indexOf(quoted) : -1, message.search(/ (failed|died|threw)\b|, got /)];
  const end = Math.min(message.length, ...starts.filter((at) => at >= 0));
  return respell(message.slice(0, end), names) + message.slice(end);
}

function respellError(error: unknown, names: KeyNames): void {
  if (!(error instanceof Error)) return;
  const { message, stack } = error;
  const [owner] = message.match(OWNER) ?? [];
  if (owner === undefined) return;
  let { cause } = error;
  while (cause instanceof Error && OWNER.test(cause.message)) cause = cause.cause;
  const rest = respellOwnPart(message.slice(owner.length), names, cause === undefined ? '' : messageOf(cause));
  error.message = names.owner + rest;
  error.stack = stack?.replace(message, () => error.message);
}

/** The keys of the run's options and of the algorithm's hyperparameters, in camel case. */
export function optionKeys(form: 'file' | 'trainer', algorithm: AlgorithmBase): Record<string, string> {
  const hyperparameters = Object.keys(algorithm.hyperparameters).flatMap((name) => {
    // For a language model, a bare `batchSize` is the gym's.
    const isClear = /[A-Z]/.test(name) && !(name === 'batchSize' && isLlmKind(algorithm.kind));
    return [`hp.${name}`, ...(isClear ? [name] : [])].map((each) => [each, `algorithm.${name}`]);
  });
  const options = Object.entries(optionsFor(algorithm)).flatMap(([name, { keys }]) =>
    keys[form] ? [[name, keys[form]]] : [],
  );
  return Object.fromEntries([...hyperparameters, ...options]);
}

export function trainerKeyNames(algorithm: AlgorithmBase): KeyNames {
  const keys = {
    ...optionKeys('trainer', algorithm),
    batchSize: 'data.trainBatchSize',
    testDataset: 'valDataset',
    trajectories: 'tracking.trajectories',
    search: 'population.search',
    size: 'population.size',
  };
  return { keys: new Map(Object.entries(keys)), owner: 'AgentTrainer: ' };
}

/** Runs a step whose errors and warnings name options by an entrance's keys. */
export async function withKeyNames<T>(names: KeyNames, step: () => T | Promise<T>): Promise<T> {
  const stop = rewordWarnings((message) => respellOwnPart(message, names));
  try {
    return await step();
  } catch (error) {
    respellError(error, names);
    throw error;
  } finally {
    stop();
  }
}
