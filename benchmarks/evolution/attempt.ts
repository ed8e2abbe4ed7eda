import {
  type Agent,
  createPopulation,
  type Episode,
  evaluate,
  type GenerationEvent,
  makeEnv,
  TrainingError,
  type TrainingOptions,
  trainOffPolicy,
  trainOnPolicy,
  type VectorEnv,
} from 'finch-rl';
import { sum } from '#src/core/statistics.js';
import { INTERVAL, NUM_ENVS, type Task } from './tasks.js';

export interface AttemptResult {
  solved: boolean;
  /** The steps taken to reach the threshold, or the budget if it was not reached. */
  steps: number;
  evaluationSteps: number;
  /** The mean return of the best agent found, over episodes that no method saw. */
  finalReturn: number;
  /** [steps, the best confirmed fitness so far], at each point where that fitness rose. */
  curve: [number, number][];
}

export interface TrainOptions extends Pick<TrainingOptions, 'tournament' | 'mutation' | 'workers' | 'evoSteps'> {
  /** The step limit for each member. Default: until the budget is spent. */
  maxSteps?: number;
  /** Called after each generation. Returning true ends this call of `train`. */
  prune?(event: GenerationEvent): Promise<boolean>;
}

const FINAL_EPISODES = 100;

/** One method's attempt at one task with one seed. It counts the steps of everything that the method trains. */
export class Attempt {
  private steps = 0;
  private evaluationSteps = 0;
  private best: { agent: Agent; fitness: number } | undefined;
  private readonly curve: AttemptResult['curve'] = [];

  private constructor(
    readonly task: Task,
    readonly seed: number,
    readonly env: VectorEnv,
  ) {}

  static async open(task: Task, seed: number, source: string | URL = task.env): Promise<Attempt> {
    return new Attempt(task, seed, await makeEnv(source, { numEnvs: NUM_ENVS }));
  }

  get solved(): boolean {
    return this.best !== undefined && this.best.fitness >= this.task.threshold;
  }

  get isOver(): boolean {
    return this.solved || this.steps >= this.task.budget;
  }

  /** Untrained agents with hyperparameters drawn from the ranges. A seed gives every method the same ones. */
  candidates(count: number): Agent[] {
    const { algorithm, hp, search } = this.task;
    // Member 0 has the defaults, which a user with a new problem can't count on.
    const pop = createPopulation(algorithm, { env: this.env, size: count + 1, seed: this.seed, hp, search });
    return pop.slice(1);
  }

  defaults(): Agent[] {
    const { algorithm, hp } = this.task;
    return createPopulation(algorithm, { env: this.env, size: 1, seed: this.seed, hp, search: false });
  }

  /** Trains until the threshold, the budget, `maxSteps` or pruning. */
  async train(pop: Agent[], { prune, maxSteps = this.task.budget, ...options }: TrainOptions = {}): Promise<void> {
    const { algorithm, threshold, budget } = this.task;
    const stop = new AbortController();
    const { evoSteps = INTERVAL } = options;
    let lengths: number[] = [];

    const fitness = (episodes: Episode[]): number => {
      lengths.push(sum(episodes.map((episode) => episode.length)));
      return sum(episodes.map((episode) => episode.return)) / episodes.length;
    };
    const onGeneration = async (event: GenerationEvent): Promise<void> => {
      // The library confirms every new elite on more episodes. A lone agent needs that only at the threshold.
      const needsConfirming = pop.length > 1 || Math.max(event.fitnesses[0], event.eliteFitness) >= threshold;
      this.countSteps(evoSteps * pop.length, sum(needsConfirming ? lengths : lengths.slice(0, 1)));
      lengths = [];
      if (this.steps <= budget && event.eliteFitness > (this.best?.fitness ?? -Infinity)) {
        this.best = { agent: event.elite, fitness: event.eliteFitness };
        this.curve.push([this.steps, event.eliteFitness]);
      }
      if (this.isOver || (await prune?.(event))) stop.abort();
    };

    try {
      await (algorithm.kind === 'on-policy' ? trainOnPolicy : trainOffPolicy)({
        workers: 0,
        ...options,
        env: this.env,
        pop,
        maxSteps,
        evoSteps,
        target: threshold,
        fitness,
        onGeneration,
        signal: stop.signal,
        verbose: false,
      });
    } catch (error) {
      if (!(error instanceof TrainingError && error.message.startsWith('Every member diverged'))) throw error;
      this.countSteps(evoSteps * pop.length, 0);
    }
  }

  async finish(): Promise<AttemptResult> {
    const { solved, evaluationSteps, curve } = this;
    const agent = this.best?.agent ?? this.candidates(1)[0];
    const { mean } = await evaluate(agent, this.env, { episodes: FINAL_EPISODES, seed: this.seed });
    await this.close();
    return { solved, steps: solved ? this.steps : this.task.budget, evaluationSteps, finalReturn: mean, curve };
  }

  close(): Promise<void> {
    return this.env.close();
  }

  private countSteps(training: number, evaluation: number): void {
    this.steps += training + evaluation;
    this.evaluationSteps += evaluation;
  }
}
