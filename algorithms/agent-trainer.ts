import { AgentTrainerBase, type AgentTrainerOptions } from '../src/training/llm/agent-trainer.js';
import { GRPO } from './grpo.js';
import { LLMPPO } from './llm-ppo.js';
import { LLMREINFORCE } from './llm-reinforce.js';

/** @internal */
export const TRAINER_ALGORITHMS = [GRPO, LLMPPO, LLMREINFORCE];

/** Trains and evolves a population of language-model agents, on your agent and environment or on your workflow. */
export class AgentTrainer extends AgentTrainerBase {
  constructor(options: AgentTrainerOptions) {
    super(options, TRAINER_ALGORITHMS);
  }
}
