// What every training function does before its first generation.
import { workerData } from 'node:worker_threads';
import type { AlgorithmBase } from '../agent/algorithm/definition.js';
import type { Member } from '../agent/member/member.js';
import { isRecord } from '../core/options.js';
import { withoutApiKeys } from '../core/secrets.js';
import { messageOf } from '../core/text.js';
import { openBackend } from '../engine/index.js';
import { nextId } from '../evolution/strategy.js';
import type { RunInfo } from '../tracking/logger.js';
import { distinguish, type Strategies } from './next-population.js';
import type { RunSettings } from './options.js';
import type { RunState } from './run-state.js';

const TRAINED_BY = {
  'on-policy': 'trainOnPolicy',
  'off-policy': 'trainOffPolicy',
  offline: 'trainOffline',
  'llm-reasoning': 'finetuneLlmReasoning',
  'llm-preference': 'finetuneLlmPreference',
  'llm-sft': 'finetuneLlmSft',
};

export function assertKind(owner: string, { name, kind, definition: { multiAgent } }: AlgorithmBase): void {
  const wanted = multiAgent ? TRAINED_BY[kind].replace('train', 'trainMultiAgent') : TRAINED_BY[kind];
  if (wanted !== owner)
    throw new TypeError(`${owner}: ${name} is ${multiAgent ? 'a multi-agent' : 'an'} ${kind} algorithm. Use ${wanted}`);
}

export function assertNotInWorker(owner: string): void {
  if (!isRecord(workerData) || !('finchRunner' in workerData)) return;
  throw new Error(
    `${owner} was called inside a worker, by a module that it loaded. A module that defines an environment or an algorithm must not start training when imported`,
  );
}

/** A cluster's devices are those of its workers, which report a missing one with their first job. */
export async function assertDevice(owner: string, { device, cluster }: RunSettings): Promise<void> {
  if (device === 'cpu' || cluster) return;
  await openBackend(device).catch((cause: unknown) => {
    throw new Error(`${owner}: ${messageOf(cause)}`, { cause });
  });
}

export function assertResumable(owner: string, name: string, given: unknown, saved: unknown): void {
  if (given !== undefined && given !== saved)
    throw new TypeError(`${owner}: ${name} is ${given}, but the run to resume has ${name} ${saved}`);
}

/** A run before its first generation, with copies of the members' states. */
export function newRun<A extends Member>(members: readonly A[], seed: number | undefined): RunState<A['state']> {
  const population = distinguish(members).map((member) => member.copy(member.state).state);
  return {
    seed: seed ?? population[0].seed,
    population,
    elite: undefined,
    nextId: nextId(population),
    history: [],
    replay: undefined,
  };
}

/** The settings of any run, for its loggers and its folder. */
export function runConfig(
  { target, device, initHp, mutP }: RunSettings,
  run: RunState,
  strategies: Strategies | undefined,
): RunInfo['config'] {
  const describe = (strategy: object | undefined): unknown =>
    strategy && (Reflect.get(strategy, 'options') ?? 'custom');
  const { hp, search } = run.population[0];
  return {
    size: run.population.length,
    seed: run.seed,
    device,
    target,
    ...structuredClone({ hp, search }),
    tournament: describe(strategies?.tournament),
    mutation: describe(strategies?.mutation),
    ...withoutApiKeys({ initHp, mutP }),
  };
}
