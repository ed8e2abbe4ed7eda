// Which files of a hub dataset hold a config's split, by the rules of Python's `datasets`.
import { parse } from 'yaml';
import { z } from '../../core/options.js';
import { messageOf, show, suggest } from '../../core/text.js';
import { formatOf } from './formats.js';

type Splits = Map<string, string[]>;

const globs = z.union([z.string().transform((glob) => [glob]), z.array(z.string())]);
const name = z.union([z.string(), z.number().transform(String)]);
const configSchema = z.looseObject({
  config_name: name,
  default: z.boolean().nullish(),
  data_dir: z.string().nullish(),
  data_files: z
    .union([globs.transform((path) => [{ split: 'train', path }]), z.array(z.object({ split: name, path: globs }))])
    .nullish(),
});
type Config = z.output<typeof configSchema>;
const cardSchema = z.object({ configs: z.array(configSchema).nullish() }).nullish();

/** A config's further keys that leave its rows as they are. The CSV reader finds the delimiter by itself. */
const HARMLESS_KEYS = ['description', 'version', 'features', 'sep', 'delimiter'];
const METADATA = /(^|\/)(config|dataset_infos?|dataset_dict)\.json$/;
const HIDDEN = /(^|\/)\.|(^|\/)__[^/]*\//;
const SHARD = /^data\/(\w+)-\d{5}-of-\d{5}[^/]*$/;
const SPLIT_WORDS = {
  train: ['train', 'training'],
  validation: ['validation', 'valid', 'dev', 'val'],
  test: ['test', 'testing', 'eval', 'evaluation'],
};
const GAP = '[-._ 0-9]';
const IN_FOLDER_NAME = ['WORD', `WORD${GAP}*`, `*${GAP}WORD`, `*${GAP}WORD${GAP}*`].map((name) => `**/${name}/**`);
const IN_FILE_NAME = [`**/WORD${GAP}*`, `**/*${GAP}WORD${GAP}*`];
const GLOB_PARTS: Record<string, string> = { '**/': '(.*/)?', '**': '.*', '*': '[^/]*', '?': '[^/]' };

/** The configs in the YAML header of a dataset's README. */
function configsOf(card: string): Config[] {
  const header = /^\s*---[ \t]*\r?\n([\s\S]*?)\r?\n---/.exec(card)?.[1] ?? '';
  try {
    return cardSchema.parse(parse(header, { uniqueKeys: false, logLevel: 'error' }))?.configs ?? [];
  } catch (cause) {
    const reason = cause instanceof z.ZodError ? `see ${cause.issues[0].path.join('.')}` : messageOf(cause);
    throw new Error(`the header of its README.md is not valid: ${reason}`, { cause });
  }
}

function chooseConfig(configs: Config[], wanted: string | undefined): Config {
  const names = configs.map(({ config_name }) => config_name);
  const isDefault = (config: Config) => configs.length === 1 || config.default || config.config_name === 'default';
  const config = wanted === undefined ? configs.find(isDefault) : configs[names.indexOf(wanted)];
  if (!config && wanted === undefined) throw new Error(`it has several configs. Choose one of ${names.join(', ')}.`);
  if (!config) throw new Error(`it has no config "${wanted}". ${suggest(wanted as string, names)}`);
  const unread = Object.keys(config).find((key) => !(key in configSchema.shape || HARMLESS_KEYS.includes(key)));
  if (unread) throw new Error(`its config ${show(config.config_name)} sets ${show(unread)}, which is not supported.`);
  return config;
}

function globPattern(glob: string): RegExp {
  const source = glob.replace(/^\.\//, '').replace(/\*\*\/|\*\*|\[!?[^\]]+\]|[^\w/]/g, (part) => {
    if (part.length > 1 && part.startsWith('[')) return part.replace('[!', '[^');
    return GLOB_PARTS[part] ?? `\\${part}`;
  });
  return new RegExp(`^${source}$`);
}

/** Without a list in the README, splits are named by shards, or else by folders, or else by files. */
function inferSplits(paths: string[]): Splits {
  const shards: Splits = new Map();
  for (const path of paths) {
    const split = SHARD.exec(path)?.[1];
    if (split) shards.set(split, [...(shards.get(split) ?? []), path]);
  }
  if (shards.size > 0) return shards;
  for (const places of [IN_FOLDER_NAME, IN_FILE_NAME]) {
    const found = Object.entries(SPLIT_WORDS).flatMap(([split, words]) => {
      const patterns = words.flatMap((word) => places.map((place) => globPattern(place.replace('WORD', word))));
      const matches = new Set(patterns.flatMap((pattern) => paths.filter((path) => pattern.test(path))));
      return matches.size > 0 ? [[split, [...matches]] as [string, string[]]] : [];
    });
    if (found.length > 0) return new Map(found);
  }
  return new Map([['train', paths]]);
}

/**
 * The files of a split, in the order of their rows. `card` is the text of the README. The default split is `train`, or
 * the only one.
 */
export function filesOfSplit(
  allPaths: readonly string[],
  card: string,
  wanted: { config?: string; split?: string },
): string[] {
  const configs = configsOf(card);
  const config = chooseConfig(configs.length > 0 ? configs : [{ config_name: 'default' }], wanted.config);
  const folder = `${config.data_dir ?? '.'}/`.replace(/\/+$/, '/').replace(/^\.\//, '');
  const paths = allPaths
    .flatMap((path) => (path.startsWith(folder) ? path.slice(folder.length) : []))
    .filter((path) => !HIDDEN.test(path) && !METADATA.test(path) && !/(^|\/)README\.md$/.test(path))
    .sort();
  const matching = (glob: string): string[] => paths.filter((path) => globPattern(glob).test(path));
  const splits: Splits = config.data_files
    ? new Map(config.data_files.map(({ split, path }) => [split, path.flatMap(matching)]))
    : inferSplits(paths.filter(formatOf));
  const names = [...splits.keys()];
  const split = wanted.split ?? (names.length === 1 ? names[0] : 'train');
  const files = splits.get(split);
  if (!files) throw new Error(`it has no split "${split}". Its splits are ${names.join(', ')}.`);
  if (files.length === 0) throw new Error(`its split "${split}" has no JSON, CSV or Parquet files.`);
  const unreadable = files.find((path) => !formatOf(path));
  if (unreadable) throw new Error(`its file ${show(unreadable)} is not JSON, CSV or Parquet.`);
  return files.map((path) => folder + path);
}
