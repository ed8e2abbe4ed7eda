// Fills a config in, so that the copy in a run folder means the same run whatever later defaults are.

import type { Algorithm, AlgorithmBase } from '../../src/agent/algorithm/definition.js';
import {
  clampToRange,
  isTunable,
  rangeOf,
  type SearchRange,
  widenRange,
} from '../../src/agent/algorithm/hyperparameters.js';
import { isLlmKind } from '../../src/agent/algorithm/llm-definition.js';
import { DEFAULT_N_STEP } from '../../src/buffers/replay.js';
import { setAt, valueAt } from '../../src/core/overrides.js';
import { Problems } from '../../src/core/problems.js';
import { freshSeed } from '../../src/core/random.js';
import { DEFAULT_MODEL } from '../../src/training/spec/trainer-config.js';
import { UsageError } from '../exit.js';
import type { Origins } from './assemble.js';
import { type Entry, refuse, snakeCase, type Warnings } from './entry.js';
import { type Config, hyperparametersOf } from './schema.js';
import { STRATEGY_KEYS } from './strategies.js';

const DEFAULT_TASK = 'arithmetic';
const RANGES = 'mutation.rlHpSelection';

export class ConfigDefaults {
  /** Hyperparameters that nothing in this run reads, and that the library would refuse. */
  private readonly unused = new Set<string>();

  constructor(
    private readonly config: Config,
    private readonly algorithm: AlgorithmBase & { selfPlay?: boolean },
    private readonly origins: Origins,
    private readonly warnings: Warnings,
  ) {}

  apply(): void {
    const { training, environment } = this.config;
    training.popSize ??= 4;
    training.seed ??= freshSeed();
    this.dropUnusedStrategies();
    if (isLlmKind(this.algorithm.kind)) this.fillLanguage();
    else {
      environment.numEnvs ??= 8;
      this.keepOneLength();
      this.fillReplayAndRecurrence();
    }
    this.fillHyperparameters();
  }

  private dropUnusedStrategies(): void {
    const { training, selectionStrategy, mutation } = this.config;
    const evolves = training.hpo !== false;
    if (evolves) {
      selectionStrategy.strategy ??= 'tournament';
      mutation.strategy ??= 'random';
    }
    const used = evolves ? [selectionStrategy.strategy, mutation.strategy] : [];
    for (const [strategy, { section, keys, checks = [] }] of Object.entries(STRATEGY_KEYS)) {
      if (!used.some((name) => name === strategy))
        for (const key of [...Object.values(keys), ...checks]) this.drop(`${section}.${key}`);
      if (!evolves) this.drop(`${section}.strategy`);
    }
  }

  private under(key: string): Entry[] {
    return [...this.origins].filter(([name]) => name === key || name.startsWith(`${key}.`)).map(([, entry]) => entry);
  }

  /** Removes a key that this run has no use for, with a note if the user had set it. */
  private drop(key: string, silently = false): void {
    if (valueAt(this.config, key) === undefined) return;
    if (!silently) for (const entry of this.under(key)) this.warnings.ignored(entry);
    setAt(this.config, key, undefined);
  }

  /** Of keys that are alternatives, keeps the one given on the command line, or else the first. */
  private keepOne(keys: string[]): void {
    const given = keys.filter((key) => this.under(key).some(({ value }) => value !== null));
    const argument = given.find((key) => this.under(key).some(({ file }) => file === undefined));
    for (const key of given)
      if (key !== (argument ?? given[0]))
        this.drop(key, argument !== undefined && this.under(key)[0].file !== undefined);
  }

  /** An argument's `max_steps` replaces a file's `total_steps`, and the reverse. Both in one place are refused later. */
  private keepOneLength(): void {
    const keys = ['training.totalSteps', 'training.maxSteps'];
    const inArguments = keys.filter((key) =>
      this.under(key).some(({ file, value }) => file === undefined && value !== null),
    );
    if (inArguments.length === 1) this.keepOne(keys);
  }

  private fillLanguage(): void {
    const { network, environment } = this.config;
    this.keepOne(['training.numEpochs', 'training.iterations', 'training.maxSteps']);
    this.keepOne(['environment.dataset', 'environment.name']);
    this.keepOne(['network.adapter', 'network.lora']);
    this.keepOne(['environment.rewards', 'environment.reward']);
    environment.batchSize ??= 8;
    if (network.model === undefined && network.adapter === undefined) {
      network.model = DEFAULT_MODEL;
      this.warnings.add(
        `the config names no model, so this trains ${DEFAULT_MODEL}. For another, add network.model=ID`,
      );
    }
    if (environment.name === undefined && environment.dataset === undefined) {
      environment.name = DEFAULT_TASK;
      this.warnings.add(
        `the config names no data, so this trains on the ${DEFAULT_TASK} task. For your own, add environment.dataset=FILE`,
      );
    }
    const hubKeys = ['datasetConfig', 'datasetSplit', 'datasetRevision', 'testDatasetSplit'];
    const idle = environment.dataset ? ['options'] : ['testDataset', 'columns', 'trainTestSplit', ...hubKeys];
    if (environment.testDataset ?? environment.testDatasetSplit) idle.push('trainTestSplit');
    for (const name of idle) this.drop(`environment.${name}`);
  }

  private fillReplayAndRecurrence(): void {
    const { algorithm: hp, replayBuffer } = this.config;
    const { kind, definition, defaults } = this.algorithm as Algorithm;
    if (kind === 'offline')
      this.keepOne(['environment.dataset', 'environment.minariDatasetId', 'environment.randomSteps']);
    if (kind === 'off-policy' && !definition.multiAgent) replayBuffer.perBuffer ??= Boolean(definition.prioritized);
    if (kind !== 'on-policy' && !(replayBuffer.perBuffer ?? definition.prioritized)) {
      this.unused.add('beta').add('priorEps');
      this.drop('replayBuffer.alpha');
    }
    if (replayBuffer.nStepBuffer) hp.nStep ??= defaults.nStep === 1 ? DEFAULT_N_STEP : defaults.nStep;
    if (replayBuffer.nStepBuffer === false) {
      if (hp.nStep !== 1) this.drop('algorithm.nStep');
      hp.nStep = 1;
    }
    replayBuffer.nStepBuffer = undefined;
    if (hp.recurrent ?? defaults.recurrent) return;
    this.unused.add('maxSeqLen');
    this.drop('network.lstm');
  }

  /** A file that has ranges searches just those. One that has none searches the usual ones, unless it sets them. */
  private fillHyperparameters(): void {
    const { algorithm: hp, mutation } = this.config;
    const search: Record<string, SearchRange> = {};
    const problems = new Problems();
    for (const [name, entry] of Object.entries(hyperparametersOf(this.algorithm))) {
      if (this.unused.has(name)) {
        this.drop(`algorithm.${name}`);
        this.drop(`${RANGES}.${name}`);
        continue;
      }
      const usual = isTunable(entry) ? entry.search : undefined;
      const asked = mutation.rlHpSelection ? mutation.rlHpSelection[name] : hp[name] === undefined && usual;
      if (asked)
        problems.attempt(() => {
          const listed = asked.choices && rangeOf(asked.choices);
          const { min = usual?.min, max = usual?.max } = listed ?? asked;
          const [origin] = this.under(`${RANGES}.${name}`);
          if (typeof hp[name] === 'object')
            refuse(origin, `searches ${snakeCase(name)}, which has a schedule. Remove one of the two`);
          if (min === undefined || max === undefined) refuse(origin, `needs a min and a max for ${snakeCase(name)}`);
          if (min > max) refuse(origin, `gives ${snakeCase(name)} a range from ${min} down to ${max}`);
          const range = { ...asked, min, max, ...listed };
          hp[name] ??= clampToRange(entry.default as number, range);
          search[name] = this.widenedRange(name, hp[name] as number, range);
        });
      if (!this.staysUnset(name)) hp[name] ??= entry.default;
    }
    problems.throwIfAny();
    mutation.rlHpSelection = search as typeof mutation.rlHpSelection;
  }

  /** Left unset, a micro-batch follows the card's memory, and in self-play the entropy bonus is annealed. */
  private staysUnset(name: string): boolean {
    if (name === 'microBatchTokens') return Reflect.get(this.config.training, 'device') === 'cuda';
    return name === 'entCoef' && Boolean(this.algorithm.selfPlay);
  }

  /** A range that holds the starting value, since several of AgileRL's files start outside their own ranges. */
  private widenedRange(name: string, value: number, range: SearchRange): SearchRange {
    const { min, max, choices } = range;
    if (clampToRange(value, range) === value) return range;
    if (!Number.isFinite(value))
      throw new UsageError(`algorithm.${snakeCase(name)} is ${value}, so it cannot be searched`);
    this.warnings.add(
      `${snakeCase(name)} starts at ${value}, outside its range of ${choices?.join(', ') ?? `${min} to ${max}`}, which is widened to fit`,
    );
    return widenRange(range, value);
  }
}
