import { isModuleRef, type ModuleRef, moduleLoader, registerModule, resolveRef } from '../src/core/modules.js';
import { count, hasMethod, parseOptions, z } from '../src/core/options.js';
import { show, suggest } from '../src/core/text.js';
import { type EnvFactory, envFromFactory, envFromRecipe, nameOfRef } from '../src/env/build-env.js';
import type { VectorEnv } from '../src/env/vector-env.js';

const urlOf = (folder: string): URL => new URL(`./${folder}/index.js`, import.meta.url);

const classic = registerModule(urlOf('classic'), () => import('./classic/index.js'));
const games = registerModule(urlOf('games'), () => import('./games/index.js'));
const board = registerModule(urlOf('board'), () => import('./board/index.js'));
const mpe = registerModule(urlOf('mpe'), () => import('./mpe/index.js'));
// The bridge starts a process, so it is left to the platform's module loader and stays out of a browser's bundle.
const python = urlOf('python').href;

const BUILT_IN = new Map<string, { module: string; exportName: string; limit?: number }>([
  ['CartPole-v1', { module: classic, exportName: 'CartPole', limit: 500 }],
  ['Acrobot-v1', { module: classic, exportName: 'Acrobot', limit: 500 }],
  ['MountainCar-v0', { module: classic, exportName: 'MountainCar', limit: 200 }],
  ['MountainCarContinuous-v0', { module: classic, exportName: 'MountainCarContinuous', limit: 999 }],
  ['Pendulum-v1', { module: classic, exportName: 'Pendulum', limit: 200 }],
  ['PixelCatch-v0', { module: games, exportName: 'PixelCatch' }],
  ['Recall-v0', { module: games, exportName: 'Recall' }],
  ['Breakout-v0', { module: games, exportName: 'Breakout', limit: 1000 }],
  ['Snake-v0', { module: games, exportName: 'Snake', limit: 500 }],
  ['TicTacToe-v0', { module: board, exportName: 'TicTacToe' }],
  ['ConnectFour-v0', { module: board, exportName: 'ConnectFour' }],
  ['KuhnPoker-v0', { module: board, exportName: 'KuhnPoker' }],
  ['LeducPoker-v0', { module: board, exportName: 'LeducPoker' }],
  ['simple_speaker_listener', { module: mpe, exportName: 'SimpleSpeakerListener' }],
  ['simple_spread', { module: mpe, exportName: 'SimpleSpread' }],
]);

/** @internal */
export const ENV_IDS = [...BUILT_IN.keys()];

export interface MakeEnvOptions {
  /** How many copies are stepped together. Default 1. */
  numEnvs?: number;
  /** Passed to the environment's class or factory. */
  options?: unknown;
  /** Which export of a module to use. Default `default`. */
  exportName?: string;
  /** Truncates episodes at this length. Built-in environments default to Gymnasium's limits. */
  maxEpisodeSteps?: number;
  /** How many of the latest observations are stacked along a new first axis. Default 1. */
  frameStack?: number;
  /** Over how many Python processes each thread spreads the copies of a Python environment. Default 1. */
  processes?: number;
}

const schema = z.strictObject({
  numEnvs: count.max(65_536).default(1),
  options: z.unknown().optional(),
  exportName: z.string().optional(),
  maxEpisodeSteps: count.optional(),
  frameStack: count.max(256).optional(),
  processes: count.max(256).optional(),
});

function looksLikePath(source: string): boolean {
  return /[/\\]|\.[cm]?[jt]sx?$/.test(source) || moduleLoader.get().exists(source);
}

/**
 * Makes a vectorised environment. `source` is a built-in id such as `'CartPole-v1'`, a module whose export is a class
 * or factory, or the class or factory itself. Worker threads can rebuild all but the last.
 */
export async function makeEnv(
  source: string | URL | ModuleRef | EnvFactory,
  settings: MakeEnvOptions = {},
): Promise<VectorEnv> {
  const { numEnvs, options, exportName, maxEpisodeSteps, frameStack, processes } = parseOptions(
    'makeEnv',
    schema,
    settings,
  );
  const builtIn = typeof source === 'string' ? BUILT_IN.get(source) : undefined;
  const [, bridge, id] = (typeof source === 'string' && source.match(/^(gymnasium|pettingzoo):(.*)$/s)) || [];
  if (exportName !== undefined && (builtIn || bridge || typeof source === 'function')) {
    throw new TypeError('makeEnv: exportName applies only to a module');
  }
  if (processes !== undefined && !bridge)
    throw new TypeError('makeEnv: processes applies only to a Python environment');
  if (processes !== undefined && processes > numEnvs)
    throw new RangeError(`makeEnv: processes must be at most numEnvs, which is ${numEnvs}, got ${processes}`);
  if (typeof source === 'function') {
    return envFromFactory(source, options, { name: source.name || 'env', numEnvs, maxEpisodeSteps, frameStack });
  }
  if (builtIn) {
    return envFromRecipe({
      source: { module: builtIn.module, exportName: builtIn.exportName, options },
      name: String(source),
      numEnvs,
      maxEpisodeSteps: maxEpisodeSteps ?? builtIn.limit,
      frameStack,
    });
  }
  if (bridge) {
    const ref = {
      module: python,
      exportName: bridge,
      options: { id, options, maxEpisodeSteps, ...(processes && { processes }) },
    };
    const name = String(source);
    return envFromRecipe({ source: ref, name, numEnvs, maxEpisodeSteps, frameStack, nestsOptions: true });
  }
  if (typeof source === 'string' && !looksLikePath(source)) {
    throw new Error(`makeEnv: "${source}" is no built-in environment and no file. ${suggest(source, ENV_IDS)}`);
  }
  const ref = typeof source === 'string' || source instanceof URL ? { module: source } : source;
  if (hasMethod(ref, 'step')) {
    throw new TypeError(
      'makeEnv: a live environment cannot be copied. Pass its class or a factory, or give it to training as env',
    );
  }
  if (!isModuleRef(ref)) throw new TypeError(`makeEnv: expected an id, a module or a factory, got ${show(source)}`);
  const resolved = resolveRef('makeEnv', ref);
  for (const [key, value] of [
    ['options', options],
    ['exportName', exportName],
  ] as const) {
    if (value !== undefined && resolved[key] !== undefined) throw new TypeError(`makeEnv: ${key} is given twice`);
  }
  const merged = {
    module: resolved.module,
    exportName: exportName ?? resolved.exportName,
    options: options ?? resolved.options,
  };
  return envFromRecipe({ source: merged, name: nameOfRef(merged), numEnvs, maxEpisodeSteps, frameStack });
}
