import { parseOptions, whole, z } from '../../src/core/options.js';
import type { Random } from '../../src/core/random.js';
import type { Env, StepResult } from '../../src/env/env.js';
import { Box, Discrete } from '../../src/env/spaces.js';
import { StateVectorEnv } from '../state-vector-env.js';

const CUES = 4;
const [CUE, TIME] = [0, 1];

interface RecallOptions {
  /** How many blank observations lie between the cue and the prompt. Default 6. */
  delay?: number;
}

const schema = z.strictObject({ delay: whole.default(6) });

/**
 * Remember which of four cues the first observation showed. After `delay` blank ones comes a prompt, and the action
 * taken there pays 1 if it names the cue. Earlier actions change nothing, so a policy without memory scores 0.25.
 * Observes a flag for each cue, then one for the prompt.
 */
export class Recall extends StateVectorEnv implements Env<Float32Array, number> {
  readonly observationSpace = new Box({ low: 0, high: 1, shape: [CUES + 1] });
  readonly actionSpace = new Discrete(CUES);
  private readonly promptTime: number;

  constructor(options?: RecallOptions) {
    super(2, CUES + 1);
    this.promptTime = parseOptions('Recall-v0 options', schema, options ?? {}).delay + 1;
  }

  step(action: number): StepResult<Float32Array> {
    this.assertDiscreteAction(action, CUES);
    const { variables, result, promptTime } = this;
    result.reward = Number(variables[TIME] === promptTime && action === variables[CUE]);
    result.terminated = ++variables[TIME] > promptTime;
    this.observe();
    return result;
  }

  /** The observation as text: the cue's number, `?` for the prompt, or `.` for a blank. */
  render(): string {
    const [cue, time] = this.variables;
    if (time === 0) return String(cue);
    return time === this.promptTime ? '?' : '.';
  }

  protected start(random: Random): void {
    this.variables[CUE] = random.integer(CUES);
    this.variables[TIME] = 0;
  }

  protected observe(): void {
    const { variables } = this;
    const flags = this.result.observation.fill(0);
    if (variables[TIME] === 0) flags[variables[CUE]] = 1;
    if (variables[TIME] === this.promptTime) flags[CUES] = 1;
  }
}
