import {
  isModuleRef,
  isPlainData,
  loadExport,
  type ModuleRef,
  pathOf,
  type ResolvedRef,
  resolveRef,
} from '../core/modules.js';
import { hasMethod } from '../core/options.js';
import { isPromise, type MaybePromise } from '../core/promise.js';
import { show } from '../core/text.js';
import type { Env, ParallelEnv } from './env.js';
import { asSingleEnv } from './joint-env.js';
import { LocalVectorEnv } from './local-vector-env.js';
import { assertSameSpaces } from './space-data.js';
import { type TurnEnv, takesTurns } from './turn-env.js';
import { type EnvRecipe, isVectorEnv, type VectorEnv } from './vector-env.js';

/** A class or function that makes one environment from its options. */
export type EnvFactory =
  | ((options: never) => MaybePromise<Env | ParallelEnv | TurnEnv>)
  | (new (
      options: never,
    ) => Env | ParallelEnv | TurnEnv);

/** What the training functions and `evaluate` take as an environment. */
export type EnvLike = VectorEnv | Env | ParallelEnv | TurnEnv | ModuleRef | EnvFactory;

type EnvSettings = Omit<EnvRecipe, 'source'>;

/** Every environment that a factory has returned, to catch a factory that returns the same object twice. */
const inUse = new WeakSet<object>();

async function instantiate(factory: EnvFactory, options: unknown, name: string): Promise<Env> {
  const isClass = /^class\b/.test(Function.prototype.toString.call(factory)) || hasMethod(factory.prototype, 'step');
  const env: unknown = await (isClass
    ? Reflect.construct(factory, [options])
    : Reflect.apply(factory, undefined, [options]));
  const single = asSingleEnv(env, name, await takesTurns(env));
  if (inUse.has(env as object)) {
    throw new TypeError(
      `${name}: the factory returned the same object twice. Make a new one each time, or pass that object as env`,
    );
  }
  inUse.add(env as object);
  return single;
}

/** What a factory is given, with the user's options replaced by a copy of `other` if there are any. */
function replaceOptions({ nestsOptions }: EnvSettings, options: unknown, other: unknown): unknown {
  if (other === undefined) return options;
  return nestsOptions ? { ...(options as object), options: structuredClone(other) } : structuredClone(other);
}

/** Builds `numEnvs` copies and vectorises them. `recipe` is given if workers can build the same. */
export async function envFromFactory(
  factory: EnvFactory,
  options: unknown,
  settings: EnvSettings,
  recipe?: EnvRecipe,
): Promise<VectorEnv> {
  const envs: Env[] = [];
  try {
    for (let row = 0; row < settings.numEnvs; row++) {
      envs.push(await instantiate(factory, options, settings.name));
      assertSameSpaces(`the first copy of ${settings.name}`, envs[0], `copy ${row + 1}`, envs[row]);
    }
  } catch (error) {
    await Promise.allSettled(envs.map(async (env) => env.close?.()));
    throw error;
  }
  return new LocalVectorEnv(envs, {
    ...settings,
    recipe,
    options: settings.nestsOptions ? (options as { options: unknown }).options : options,
    duplicate(numEnvs = settings.numEnvs, other) {
      const own = replaceOptions(settings, options, other);
      const ownRecipe = recipe && { ...recipe, numEnvs, source: { ...recipe.source, options: own } };
      return envFromFactory(factory, own, { ...settings, numEnvs }, ownRecipe);
    },
  });
}

/** @internal The `duplicate` of the environment that a recipe describes. */
export function copiesOf(recipe: EnvRecipe): NonNullable<VectorEnv['duplicate']> {
  return (numEnvs = recipe.numEnvs, other) => {
    const options = replaceOptions(recipe, recipe.source.options, other);
    return envFromRecipe({ ...recipe, numEnvs, source: { ...recipe.source, options } });
  };
}

export async function envFromRecipe(recipe: EnvRecipe): Promise<VectorEnv> {
  const { source } = recipe;
  const factory = await loadExport(source);
  if (typeof factory !== 'function') {
    throw new TypeError(
      `The ${source.exportName ?? 'default'} export of ${pathOf(source.module)} must be a class or a function that makes an environment, got ${show(factory)}`,
    );
  }
  return envFromFactory(
    factory as EnvFactory,
    source.options,
    recipe,
    isPlainData(source.options) ? recipe : undefined,
  );
}

/** The name of an environment that is given by module: its export's name, or else its file's. */
export function nameOfRef({ module, exportName }: ResolvedRef): string {
  return exportName ?? decodeURIComponent(module.slice(module.lastIndexOf('/') + 1)).replace(/\.[^.]*$/, '');
}

const wrapped = new WeakMap<object, VectorEnv>();

/**
 * Returns a vectorised environment as it is. Wraps a single environment object as one row, and reuses that wrapper, so
 * that its open episode lasts between calls.
 */
export function asVectorEnv(owner: string, env: unknown): VectorEnv {
  if (isVectorEnv(env)) return env;
  if (typeof env === 'string' || env instanceof URL) {
    throw new TypeError(`${owner}: env must be an environment. Make one with: await makeEnv(${show(String(env))})`);
  }
  if (env instanceof Promise) throw new TypeError(`${owner}: env is a promise. Write: await makeEnv(...)`);
  let vector = wrapped.get(env as object);
  if (!vector) {
    // The answer of an asynchronous environment can't be awaited here. Its own next reset reports any failure.
    const answer = takesTurns(env);
    if (isPromise(answer)) answer.catch(() => undefined);
    const single = asSingleEnv(env, `${owner}: env`, answer !== false);
    const className = (env as object).constructor?.name;
    vector = new LocalVectorEnv([single], { name: className && className !== 'Object' ? className : 'env' });
    wrapped.set(env as object, vector);
  }
  return vector;
}

/** Whether `env` is a factory or a module reference, rather than an environment. */
export function needsBuilding(env: unknown): env is ModuleRef | EnvFactory {
  return typeof env === 'function' || (isModuleRef(env) && !hasMethod(env, 'step'));
}

/** Runs `use` on the vectorised form of `env`. If the environment had to be built, it is closed afterwards. */
export async function usingEnv<T>(owner: string, env: unknown, use: (env: VectorEnv) => MaybePromise<T>): Promise<T> {
  if (!needsBuilding(env)) return use(asVectorEnv(owner, env));
  const single = { numEnvs: 1, maxEpisodeSteps: undefined };
  let built: VectorEnv;
  if (typeof env === 'function') {
    built = await envFromFactory(env, undefined, { ...single, name: env.name || 'env' });
  } else {
    const source = resolveRef(owner, env);
    built = await envFromRecipe({ ...single, source, name: nameOfRef(source) });
  }
  try {
    return await use(built);
  } finally {
    await built.close();
  }
}
