import {
  type Agent,
  createPopulation,
  evaluate,
  type GenerationEvent,
  makeEnv,
  type OnPolicyOptions,
  TrainingError,
  trainOffPolicy,
  trainOnPolicy,
  type VectorEnv,
} from 'finch-rl';
import { NUM_ENVS, type Task } from './tasks.js';

export interface AttemptResult {
  solved: boolean;
  /** The steps taken to reach the threshold, or the budget if it was not reached. */
  steps: number;
  evaluationSteps: number;
  /** This process's processor time, which leaves out a Python environment's and Optuna's. */
  seconds: number;
  /** The mean return of the best agent found, over episodes that no method saw. */
  finalReturn: number;
  /** [steps, the best fitness so far], at each point where that fitness rose. */
  curve: [number, number][];
}

export interface TrainOptions extends Pick<OnPolicyOptions, 'tournament' | 'mutation' | 'evoSteps' | 'maxSteps'> {
  /** Default, unless `maxSteps` is given: what is left of the budget. */
  totalSteps?: number;
  /** Called after each generation. Returning true ends this call of `train`. */
  prune?(event: GenerationEvent): Promise<boolean>;
}

const FINAL_EPISODES = 100;
/** A run with `totalSteps` ends within this share of them. */
const BUDGET_TOLERANCE = 0.02;
/** What a run is charged for the generation in which all its members diverged. */
const DIVERGED_STEPS = 8192;

/** One method's attempt at one task with one seed. It counts the steps of everything that the method trains. */
export class Attempt {
  private steps = 0;
  private evaluationSteps = 0;
  private best: { agent: Agent; fitness: number } | undefined;
  private readonly curve: AttemptResult['curve'] = [];
  private readonly started = process.cpuUsage();

  private constructor(
    readonly task: Task,
    readonly seed: number,
    readonly env: VectorEnv,
  ) {}

  static async open(task: Task, seed: number, source: string | URL = task.env): Promise<Attempt> {
    return new Attempt(task, seed, await makeEnv(source, { numEnvs: NUM_ENVS }));
  }

  get solved(): boolean {
    return this.best !== undefined && this.best.fitness >= (this.task.threshold ?? Infinity);
  }

  get isOver(): boolean {
    return this.solved || this.steps > (1 - BUDGET_TOLERANCE) * this.task.budget;
  }

  /** Untrained agents with hyperparameters drawn from the ranges. A seed gives every method the same ones. */
  candidates(count: number): Agent[] {
    const { algorithm, hp, search } = this.task;
    // Member 0 has the defaults, which a user who needs wide ranges can't count on.
    const skipped = search ? 1 : 0;
    const pop = createPopulation(algorithm, { env: this.env, size: count + skipped, seed: this.seed, hp, search });
    return pop.slice(skipped);
  }

  /** One agent with the default values. Its default ranges let the learning rate be steered. */
  defaults(): Agent[] {
    const { algorithm, hp } = this.task;
    return createPopulation(algorithm, { env: this.env, size: 1, seed: this.seed, hp });
  }

  /** Trains until the threshold, the budget, the given length or pruning. */
  async train(pop: Agent[], { prune, totalSteps = Infinity, ...options }: TrainOptions = {}): Promise<void> {
    const { algorithm, threshold, budget } = this.task;
    const stop = new AbortController();
    const [before, evaluatedBefore] = [this.steps, this.evaluationSteps];
    let last: GenerationEvent | undefined;

    const onGeneration = async (event: GenerationEvent): Promise<void> => {
      this.steps = before + event.totalSteps;
      this.evaluationSteps = evaluatedBefore + event.totalSteps - event.steps;
      if (this.steps > (1 + BUDGET_TOLERANCE) * budget && last) return stop.abort();
      last = event;
      if (event.eliteFitness > (this.curve.at(-1)?.[1] ?? -Infinity)) this.curve.push([this.steps, event.eliteFitness]);
      if (await prune?.(event)) stop.abort();
    };

    try {
      await (algorithm.kind === 'on-policy' ? trainOnPolicy : trainOffPolicy)({
        ...options,
        totalSteps: options.maxSteps ? undefined : Math.min(totalSteps, budget - before),
        env: this.env,
        pop,
        target: threshold,
        onGeneration,
        signal: stop.signal,
        workers: 0,
        verbose: false,
      });
    } catch (error) {
      if (!(error instanceof TrainingError && error.message.startsWith('Every member diverged'))) throw error;
      this.steps += DIVERGED_STEPS;
    }
    if (last && last.eliteFitness > (this.best?.fitness ?? -Infinity))
      this.best = { agent: last.elite, fitness: last.eliteFitness };
  }

  async finish(): Promise<AttemptResult> {
    const { solved, evaluationSteps, curve } = this;
    const { user, system } = process.cpuUsage(this.started);
    const agent = this.best?.agent ?? this.candidates(1)[0];
    const { mean } = await evaluate(agent, this.env, { episodes: FINAL_EPISODES, seed: this.seed });
    await this.close();
    const steps = solved ? this.steps : this.task.budget;
    return { solved, steps, evaluationSteps, seconds: (user + system) / 1e6, finalReturn: mean, curve };
  }

  close(): Promise<void> {
    return this.env.close();
  }
}
