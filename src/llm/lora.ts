import { count, z } from '../core/options.js';
import type { Random } from '../core/random.js';
import { suggest } from '../core/text.js';
import type { ModelData } from './model/data.js';

export interface LoraOptions {
  /** Default 8. */
  rank?: number;
  /** The update is scaled by `alpha / rank`. Default: twice the rank. */
  alpha?: number;
  /** The ends of module names, as in PEFT: `['q_proj', 'v_proj']`. Default: the attention projections. */
  targetModules?: readonly string[] | 'all-linear';
}

/** The shape of an adapter. */
export interface Lora {
  rank: number;
  alpha: number;
  /** The full names of the adapted modules, in the order of `linearModules`. */
  modules: string[];
}

/**
 * @internal An adapter's shape and its flat weights. A value head may follow the LoRA factors; generation ignores it.
 */
export interface Adapter {
  lora: Lora;
  weights: Float32Array;
}

/**
 * @internal Where one module's factors lie in an adapter's flat weights. The module adds `x · a · b · alpha / rank`.
 */
export interface FactorOffsets {
  inputs: number;
  outputs: number;
  /** The offsets of a, [inputs, rank], and of b, [rank, outputs]. PEFT stores the transpose of each. */
  a: number;
  b: number;
}

/** @internal */
export const loraSchema = z.strictObject({
  rank: count.max(1024).default(8),
  alpha: z.number().gt(0).optional(),
  targetModules: z
    .union([z.literal('all-linear'), z.array(z.string()).min(1)], { error: "must be a list of names, or 'all-linear'" })
    .optional(),
});

/** @internal The modules that an adapter can change: the projections inside the layers. */
export function linearModules({ matrices }: ModelData): string[] {
  return Object.keys(matrices)
    .filter((name) => /\.\d+\./.test(name))
    .sort();
}

/** @internal The last part of a module's name, such as `q_proj`. */
export const shortName = (name: string): string => name.slice(name.lastIndexOf('.') + 1);

/** @internal Fills in the defaults, and finds the modules that `targetModules` names. */
export function resolveLora(owner: string, model: ModelData, options: z.output<typeof loraSchema>): Lora {
  const { rank, alpha = 2 * rank, targetModules } = options;
  const all = linearModules(model);
  if (targetModules === 'all-linear') return { rank, alpha, modules: all };
  if (!targetModules) return { rank, alpha, modules: all.filter((name) => name.includes('attn.')) };
  const matches = (name: string, target: string): boolean => `.${name}`.endsWith(`.${target}`);
  const unknown = targetModules.find((target) => !all.some((name) => matches(name, target)));
  if (unknown !== undefined) {
    const known = [...new Set(all.map(shortName))];
    throw new TypeError(
      `${owner}: lora.targetModules has "${unknown}", which is no projection of this model. ${suggest(unknown, known)}`,
    );
  }
  return { rank, alpha, modules: all.filter((name) => targetModules.some((target) => matches(name, target))) };
}

/** @internal The number of an adapter's LoRA weights, and where each module's factors lie among them. */
export function loraOffsets(
  model: ModelData,
  { rank, modules }: Lora,
): { size: number; factors: Map<string, FactorOffsets> } {
  const factors = new Map<string, FactorOffsets>();
  let size = 0;
  for (const name of modules) {
    const { rows: outputs, columns: inputs } = model.matrices[name];
    factors.set(name, { inputs, outputs, a: size, b: size + inputs * rank });
    size += (inputs + outputs) * rank;
  }
  return { size, factors };
}

/** @internal Where each module's factors lie in `weights`. Throws if `weights` has the wrong length. */
export function checkedOffsets(model: ModelData, lora: Lora, weights: Float32Array): Map<string, FactorOffsets> {
  const { size, factors } = loraOffsets(model, lora);
  if (weights.length !== size) throw new RangeError(`The adapter needs ${size} weights, and has ${weights.length}`);
  return factors;
}

/**
 * @internal A new adapter's weights. As in PEFT, a is uniform within ±1/√inputs and b is zero, so the adapter changes
 * nothing yet.
 */
export function initialAdapter(model: ModelData, lora: Lora, random: Random): Float32Array {
  const { size, factors } = loraOffsets(model, lora);
  const weights = new Float32Array(size);
  for (const { inputs, a, b } of factors.values()) {
    const bound = 1 / Math.sqrt(inputs);
    for (let i = a; i < b; i++) weights[i] = random.uniform(-bound, bound);
  }
  return weights;
}
