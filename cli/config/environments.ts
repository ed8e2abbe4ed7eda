// The environment that a name in a config means.
import { ENV_IDS, makeEnv } from '../../envs/make-env.js';
import type { ModuleRef } from '../../src/core/modules.js';
import { isPlainObject } from '../../src/core/options.js';
import { camelCase } from '../../src/core/overrides.js';
import { foldName, messageOf, suggest } from '../../src/core/text.js';
import type { VectorEnv } from '../../src/env/vector-env.js';
import { UsageError } from '../exit.js';
import type { Code, EnvConfig } from './schema.js';

/** The start of an id that `makeEnv` hands to the Python bridge. */
export const PYTHON_ID = /^(gymnasium|pettingzoo):/;

/** Ids that Gymnasium knows only once a package has been imported. */
const REGISTERED_BY: [id: RegExp, module: string][] = [
  [/^ALE\/|NoFrameskip-v\d$/, 'ale_py'],
  [/^(stocks|forex)-v\d$/, 'gym_anytrading'],
];

/** The id for `makeEnv`: a built-in environment where there is one, or else one of the Python bridge. */
export function idOf(name: string, isTeam: boolean): string {
  if (PYTHON_ID.test(name)) return name;
  const particles = name.match(/^(?:(?:pettingzoo\.mpe|mpe2)\.)?(simple\w*?)(_v\d+)?$/);
  const builtIn = ENV_IDS.find((id) => foldName(id) === foldName(particles?.[1] ?? name));
  if (builtIn) return builtIn;
  // The particle environments have moved out of PettingZoo.
  if (isTeam || name.startsWith('pettingzoo.'))
    return `pettingzoo:${particles ? `mpe2.${particles[1]}${particles[2] ?? ''}` : name}`;
  const [, module] = REGISTERED_BY.find(([id]) => id.test(name)) ?? [];
  return `gymnasium:${module ? `${module}:` : ''}${name}`;
}

/** Built-in environments and tasks take their options in camel case, and a file may give them in Python's. */
export function builtInOptions(options: unknown): Record<string, unknown> | undefined {
  if (options === undefined) return undefined;
  if (!isPlainObject(options)) throw new UsageError('environment.options must be a section');
  const spelled = (key: string): string => camelCase(key === key.toUpperCase() ? key.toLowerCase() : key);
  return Object.fromEntries(Object.entries(options).map(([key, value]) => [spelled(key), value]));
}

/** The module that a section names, if it names one. */
export function moduleOf(key: string, code: Code | undefined): ModuleRef | undefined {
  const { module, exportName, options } = code ?? {};
  if (module === undefined && (exportName ?? options) !== undefined)
    throw new UsageError(`${key}.${exportName ? 'export_name' : 'options'} needs ${key}.module`);
  return module === undefined ? undefined : { module, exportName, options };
}

export async function openEnv(key: string, config: EnvConfig, isTeam: boolean): Promise<VectorEnv> {
  const { name, module, exportName, options, numEnvs, maxEpisodeSteps, frameStack, processes } = config;
  const settings = { numEnvs, maxEpisodeSteps, frameStack, processes, exportName, options };
  if (module !== undefined) return makeEnv({ module }, settings);
  if (name === undefined)
    throw new UsageError(`${key}.name is required: an id such as CartPole-v1, or a module's path`);
  const id = idOf(name, isTeam);
  if (ENV_IDS.includes(id)) return makeEnv(id, { ...settings, options: builtInOptions(options) });
  return makeEnv(id, settings).catch((cause: unknown) => {
    if (id === name) throw cause;
    const advice = suggest(name, ENV_IDS).replace(/^Known.*/, '');
    throw new UsageError(`"${name}" is not built in, so it went to Python as ${id}. ${advice}\n${messageOf(cause)}`, {
      cause,
    });
  });
}
