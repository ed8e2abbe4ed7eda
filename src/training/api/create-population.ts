import type { Agent, AgentCode } from '../../agent/agent.js';
import { type Algorithm, type AlgorithmBase, isAlgorithm } from '../../agent/algorithm/definition.js';
import type { Hyperparameters } from '../../agent/algorithm/hyperparameters.js';
import { isLlmSource, type LlmAlgorithm } from '../../agent/algorithm/llm-definition.js';
import { notAnAlgorithm, resolveAlgorithm } from '../../agent/algorithm/source.js';
import type { LoadedAlgorithm, Member } from '../../agent/member/member.js';
import { createAgents, type PopulationOptions } from '../../agent/population.js';
import { isModuleRef, type ModuleRef } from '../../core/modules.js';
import { isRecord } from '../../core/options.js';
import type { MaybePromise } from '../../core/promise.js';
import type { EnvFactory, EnvLike } from '../../env/build-env.js';
import type { LlmAgent } from '../../llm/agent.js';
import { createLlmAgents, type LlmPopulationOptions } from '../../llm/population.js';
import type { CustomNetwork } from '../../nn/custom.js';

const OWNER = 'createPopulation';

type HpOf<A> = A extends AlgorithmBase<infer Hp> ? Hp : never;

function create(source: LoadedAlgorithm<AlgorithmBase>, options: unknown): MaybePromise<Member[]> {
  const [needed, other] = isLlmSource(source) ? ['model', 'env'] : ['env', 'model'];
  if (isRecord(options) && options[needed] === undefined && options[other] !== undefined)
    throw new TypeError(`${OWNER}: ${source.algorithm.name} takes ${needed}, not ${other}`);
  return isLlmSource(source) ? createLlmAgents(source, options) : createAgents(source as AgentCode, options);
}

/** Makes the members of a population. Where a module has to be loaded or a factory run, the result is a promise. */
export function createPopulation<A extends Algorithm<unknown>>(
  algorithm: A,
  options: PopulationOptions<HpOf<A>>,
): Agent<HpOf<A>>[];
export function createPopulation<A extends LlmAlgorithm<unknown>>(
  algorithm: A,
  options: LlmPopulationOptions<HpOf<A>>,
): LlmAgent<HpOf<A>>[];
export function createPopulation<A extends Algorithm<unknown>>(
  algorithm: A,
  options:
    | PopulationOptions<HpOf<A>, ModuleRef | EnvFactory>
    | PopulationOptions<HpOf<A>, EnvLike | PopulationOptions['env'], ModuleRef>,
): Promise<Agent<HpOf<A>>[]>;
export function createPopulation(
  algorithm: ModuleRef,
  options: PopulationOptions<Hyperparameters, EnvLike | PopulationOptions['env'], CustomNetwork | ModuleRef>,
): Promise<Agent[]>;
export function createPopulation(algorithm: ModuleRef, options: LlmPopulationOptions): Promise<LlmAgent[]>;
export function createPopulation(algorithm: unknown, options: unknown): MaybePromise<Member<unknown>[]> {
  if (isAlgorithm(algorithm)) return create({ algorithm }, options);
  if (!isModuleRef(algorithm)) throw notAnAlgorithm(OWNER, algorithm);
  return resolveAlgorithm(OWNER, algorithm).then((source) => create(source, options));
}
