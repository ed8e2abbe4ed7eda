import { AgentTrainerBase, type TrainerOptions } from '../src/training/api/agent-trainer.js';
import { GRPO } from './grpo.js';
import { LLMPPO } from './llm-ppo.js';
import { LLMREINFORCE } from './llm-reinforce.js';

/** @internal */
export const TRAINER_ALGORITHMS = [GRPO, LLMPPO, LLMREINFORCE];

export interface AgentTrainerOptions
  extends TrainerOptions<(typeof GRPO | typeof LLMPPO | typeof LLMREINFORCE)['defaults']> {}

/** Trains and evolves a population of language-model agents, on your agent and environment or on your workflow. */
export class AgentTrainer extends AgentTrainerBase {
  constructor(options: AgentTrainerOptions) {
    super(options, TRAINER_ALGORITHMS);
  }
}
