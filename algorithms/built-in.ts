import type { AlgorithmBase } from '../src/agent/algorithm/definition.js';
import { CQN } from './cqn.js';
import { DDPG } from './ddpg.js';
import { DPO } from './dpo.js';
import { DQN } from './dqn.js';
import { GRPO } from './grpo.js';
import { IPPO } from './ippo.js';
import { LLMPPO } from './llm-ppo.js';
import { LLMREINFORCE } from './llm-reinforce.js';
import { MADDPG, MATD3 } from './maddpg.js';
import { PPO } from './ppo.js';
import { RainbowDQN } from './rainbow.js';
import { SAC } from './sac.js';
import { SFT } from './sft.js';
import { TD3 } from './td3.js';
import { TD3BC } from './td3bc.js';

export const ALGORITHMS: readonly AlgorithmBase[] = [
  PPO,
  DQN,
  RainbowDQN,
  DDPG,
  TD3,
  SAC,
  CQN,
  TD3BC,
  MADDPG,
  MATD3,
  IPPO,
  GRPO,
  LLMPPO,
  LLMREINFORCE,
  DPO,
  SFT,
];
