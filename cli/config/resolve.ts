// From the entries of a file and of the command line to a checked, complete config.

import { ALGORITHMS } from '../../algorithms/built-in.js';
import type { Agent } from '../../src/agent/agent.js';
import type { Algorithm, AlgorithmBase } from '../../src/agent/algorithm/definition.js';
import { resolveAlgorithm } from '../../src/agent/algorithm/source.js';
import { forGames } from '../../src/agent/member/game-defaults.js';
import type { LoadedAlgorithm } from '../../src/agent/member/member.js';
import { forWarmStart } from '../../src/agent/member/transfer.js';
import { isPlainObject, parseOptions, z } from '../../src/core/options.js';
import { Problems } from '../../src/core/problems.js';
import { foldName, show, suggest } from '../../src/core/text.js';
import type { Space } from '../../src/env/spaces.js';
import { ALL_OPTIONS } from '../../src/training/spec/options.js';
import { asUsage, UsageError } from '../exit.js';
import { assemble, assertKeysFit } from './assemble.js';
import { ConfigDefaults } from './defaults.js';
import { fromEncoderAndHead } from './encoder-head.js';
import { after, type Entry, isAmong, isAt, isModulePath, moved, refuse, Warnings } from './entry.js';
import { moduleOf } from './environments.js';
import { fromOlderForm } from './init-hp.js';
import { fromManifest, renamed } from './manifest.js';
import { withFoundOpponents } from './opponents.js';
import { CONFIG_VERSION, type Config, hyperparametersOf, namedCodeSchema, schemaWith } from './schema.js';

/** Other names for an algorithm, and the hyperparameters that each implies. */
const VARIANTS: Record<string, [name: string, hp: Record<string, unknown>]> = {
  Rainbow: ['RainbowDQN', {}],
  RecurrentPPO: ['PPO', { recurrent: true }],
  GSPO: ['GRPO', { objective: 'gspo', average: 'sequence' }],
  CISPO: ['GRPO', { objective: 'cispo' }],
  'TD3+BC': ['TD3BC', {}],
};

/** Sections that name code. Each may be just the name, or the module's path. */
const CODE = [
  'algorithm',
  'environment',
  'eval_environment',
  'environment.reward',
  'network',
  'training.fitness',
  'training.curriculum',
  'training.collect_rollouts',
];

/** Writes out `section: value`. A name and a module are alternatives, so an argument for one unsets the other. */
export function expandCode(entry: Entry, sections: readonly string[] = CODE): Entry[] {
  const section = sections.find((key) => ['', '.name', '.module'].some((end) => isAt(entry, key + end)));
  if (section === undefined || entry.text === undefined) return [entry];
  const isModule = isModulePath(entry.value) || isAt(entry, `${section}.module`);
  if (/^(network|training)/.test(section)) return [isModule ? moved(entry, `${section}.module`) : entry];
  const others = entry.file ? [] : isModule ? ['name'] : ['module', 'export_name'];
  return [
    ...others.map((other) => moved(entry, section, [other], null)),
    moved(entry, section, [isModule ? 'module' : 'name']),
  ];
}

/** Keys under which names are the user's own, so that two spellings are two keys. */
const OWN_DATA = 'options task_options template_variables columns config';

/**
 * Removes the entries that a later argument replaces or unsets, before they are translated or checked. An argument that
 * unsets a section unsets all that is in it.
 */
export function withoutReplaced(entries: Entry[]): Entry[] {
  return entries.reduce<Entry[]>((kept, entry) => {
    const key = entry.path.join('.');
    if (entry.file === undefined && entry.value === null) {
      const left = kept.filter((earlier) => !after(earlier, key));
      const removes = left.length < kept.length;
      // An unset hyperparameter leaves no entry, so the algorithm that an argument chose need not have it.
      return removes && after(entry, 'algorithm') ? left : [...left, { ...entry, removes }];
    }
    const replaces =
      entry.file === undefined && !isPlainObject(entry.value) && !entry.path.some((part) => isAmong(part, OWN_DATA));
    const left = replaces ? kept.filter((earlier) => earlier.value === null || !isAt(earlier, key)) : kept;
    left.push(entry);
    return left;
  }, []);
}

async function algorithmOf(
  file: string,
  entries: Entry[],
  warnings: Warnings,
): Promise<LoadedAlgorithm<AlgorithmBase> & { implied: Entry[] }> {
  const own = entries.filter((entry) => isAmong(after(entry, 'algorithm')?.[0], 'name module export_name options'));
  const schema = z.strictObject({ algorithm: namedCodeSchema.prefault({}) });
  const problems = new Problems();
  const { tree, origins } = assemble(schema, own, undefined, warnings, problems);
  problems.throwIfAny();
  const code = schema.parse(tree).algorithm;
  const ref = moduleOf('algorithm', code);
  if (ref) return { ...(await resolveAlgorithm('algorithm.module', ref)), implied: [] };
  const entry = origins.get('algorithm.name');
  const names = ALGORITHMS.map(({ name }) => name);
  if (!entry || code.name === undefined) {
    // A misspelt section is the likelier cause, and has a line.
    const unknown = entries.filter(({ path }) => !isAmong(path[0], 'algorithm api_version $schema'));
    assemble(
      schemaWith({}),
      unknown.map((each) => moved(each, each.path[0], [], null)),
      undefined,
      warnings,
      problems,
    );
    problems.throwIfAny();
    throw new UsageError(`${file}: algorithm.name is required. Known: ${names.join(', ')}.`);
  }
  const given = code.name;
  const [name, hp] = Object.entries(VARIANTS).find(([alias]) => isAmong(given, alias))?.[1] ?? [given, {}];
  const algorithm = ALGORITHMS.find((known) => foldName(known.name) === foldName(name));
  if (!algorithm) refuse(entry, `is ${show(given)}, which Finch does not have. ${suggest(given, names)}`);
  const implied = Object.entries(hp).map(([key, value]) => ({
    ...moved(entry, 'algorithm', [key], value),
    implied: true,
  }));
  return { algorithm, implied };
}

export interface Resolved extends LoadedAlgorithm<AlgorithmBase> {
  config: Config;
  schema: z.ZodType<Config>;
  selfPlay?: boolean;
  /** The config once its environment is open. A `game`, given as one player's observation space, has other defaults, as has a start `from` an agent. */
  forEnvironment(name: string, game: Space | undefined, from?: Agent): Resolved;
}

/** Entries under the names of Finch's sections, in whichever form they were written. */
function inOwnSections(entries: readonly Entry[], warnings: Warnings): Entry[] {
  return withoutReplaced(
    fromOlderForm(entries, warnings)
      .map(renamed)
      .flatMap((entry) => expandCode(entry)),
  );
}

/** Refuses a change to a run that goes on. The members, and so all that describes them, come from the checkpoint. */
export function assertResumable(overrides: readonly Entry[]): void {
  const options = ALL_OPTIONS.filter(({ keys }) => keys.resumable);
  const keys = [
    'training.iterations',
    'tracking',
    ...options.flatMap(({ keys }) => [keys.file ?? [], keys.trainer ?? []].flat()),
  ];
  const fixed = inOwnSections(overrides, new Warnings()).find((entry) => !keys.some((key) => after(entry, key)));
  if (fixed)
    refuse(
      fixed,
      'cannot change in the middle of a run. Its length, target, workers, device, cluster and tracking can',
    );
}

export function resolveConfig(file: string, given: readonly Entry[], warnings: Warnings): Promise<Resolved> {
  return asUsage(async () => {
    const entries = inOwnSections(given, warnings);
    const { algorithm, ref, implied } = await algorithmOf(file, entries, warnings);
    const schema = schemaWith(hyperparametersOf(algorithm));
    const problems = new Problems();
    const translated = fromManifest([...implied, ...entries], algorithm, warnings, problems);
    const own =
      problems.attempt(() => fromEncoderAndHead(translated, warnings)) ??
      translated.filter((entry) => !after(entry, 'network'));
    const found = own.flatMap((entry) => problems.attempt(() => withFoundOpponents(entry), entry.line) ?? []);
    const { tree, origins } = assemble(schema, found, algorithm, warnings, problems);
    problems.throwIfAny();
    const config = { ...parseOptions(file, schema, tree), version: CONFIG_VERSION } as const;
    for (const section of ['algorithm', 'environment'] as const) {
      const name = origins.get(`${section}.name`);
      if (name && config[section].name && config[section].module)
        refuse(name, `and ${section}.module are alternatives. Give one`);
    }
    if (config.algorithm.name) config.algorithm.name = algorithm.name;
    const unfilled = structuredClone(config);
    new ConfigDefaults(config, algorithm, origins, warnings).apply();
    const resolved: Resolved = {
      ...{ config, algorithm, ref, schema },
      forEnvironment(name, game, from) {
        assertKeysFit(schema, origins, { ...algorithm, selfPlay: Boolean(game) }, name);
        if (!game && !from) return resolved;
        const usual = game ? forGames(algorithm as Algorithm, game) : (algorithm as Algorithm);
        const selfPlay = Boolean(game);
        const own = { ...unfilled, environment: config.environment };
        new ConfigDefaults(own, { ...(from ? forWarmStart(usual, from) : usual), selfPlay }, origins, warnings).apply();
        return { ...resolved, config: own, selfPlay };
      },
    };
    return resolved;
  });
}
