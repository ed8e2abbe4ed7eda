import './src/node/install.js';

export { AgentTrainer, type AgentTrainerOptions } from './algorithms/agent-trainer.js';
export { CQN } from './algorithms/cqn.js';
export { DDPG } from './algorithms/ddpg.js';
export { DPO } from './algorithms/dpo.js';
export { DQN } from './algorithms/dqn.js';
export { GRPO } from './algorithms/grpo.js';
export { IPPO } from './algorithms/ippo.js';
export { LLMPPO } from './algorithms/llm-ppo.js';
export { LLMREINFORCE } from './algorithms/llm-reinforce.js';
export { loadAgent } from './algorithms/load-agent.js';
export { MADDPG, MATD3 } from './algorithms/maddpg.js';
export { PPO } from './algorithms/ppo.js';
export { RainbowDQN } from './algorithms/rainbow.js';
export { SAC } from './algorithms/sac.js';
export { SFT } from './algorithms/sft.js';
export { TD3 } from './algorithms/td3.js';
export { TD3BC } from './algorithms/td3bc.js';
export { type MakeEnvOptions, makeEnv } from './envs/make-env.js';
export {
  loadReasoningTask,
  type ReasoningTask,
  type ReasoningTaskOptions,
  type ReasoningTaskRow,
} from './envs/python/reasoning.js';
export { gsm8kReward } from './envs/tasks/gsm8k.js';
export { makeTask, type Task, type TaskName, type TaskOptions, type TaskRow } from './envs/tasks/make-task.js';
export { calculator } from './envs/text/calculator.js';
export { FrozenLakeEnv } from './envs/text/frozen-lake.js';
export { GuessNumberEnv } from './envs/text/guess-number.js';
export { type Tool, ToolEnv } from './envs/text/tool-env.js';
export type { Action, ActOptions, AgentPlayer, Player, TeamAction } from './src/agent/acting/player.js';
export type { ActBatchOptions, Agent } from './src/agent/agent.js';
export { defineAlgorithm } from './src/agent/algorithm/define.js';
export type {
  ActContext,
  Algorithm,
  AlgorithmContext,
  CloningBatch,
  OnPolicyBatch,
  ReplayContext,
  TransitionBatch,
} from './src/agent/algorithm/definition.js';
export { assertBoundedActions, isFlatGroup, isSameSpace } from './src/agent/algorithm/helpers.js';
export type { HyperparameterSchedule } from './src/agent/algorithm/hp-schedule.js';
export type {
  HyperparameterSchema,
  Hyperparameters,
  HyperparameterValues,
  SearchRange,
  TracedHyperparameters,
} from './src/agent/algorithm/hyperparameters.js';
export type { LlmAlgorithm, ScoredRollout, TokenBatch } from './src/agent/algorithm/llm-definition.js';
export { SHARED_HYPERPARAMETERS } from './src/agent/algorithm/shared-hyperparameters.js';
export type {
  AgentTransitions,
  AgentView,
  TeamActContext,
  TeamReplayContext,
} from './src/agent/algorithm/team-definition.js';
export {
  type Episode,
  type EvaluateOptions,
  type Evaluation,
  evaluate,
  type FitnessFunction,
} from './src/agent/collecting/episodes.js';
export { type RecordDatasetOptions, recordDataset } from './src/agent/collecting/record-dataset.js';
export { type CollectRollouts, collectRollouts } from './src/agent/collecting/rollouts.js';
export { collectTransitions } from './src/agent/collecting/transitions.js';
export { type CloneBehaviorOptions, cloneBehavior } from './src/agent/learning/cloning.js';
export type { LearnOptions, Member } from './src/agent/member/member.js';
export type { PopulationOptions } from './src/agent/population.js';
export type { ReplayOptions } from './src/buffers/replay.js';
export { MultiStepReplayBuffer, PrioritizedReplayBuffer, ReplayBuffer } from './src/buffers/replay.js';
export type { Rollout } from './src/buffers/rollout.js';
export type { ReplayBatch } from './src/buffers/sampler.js';
export type { Transitions } from './src/buffers/store.js';
export { MultiAgentReplayBuffer, type TeamTransition } from './src/buffers/team-replay.js';
export type { Transition } from './src/buffers/transitions.js';
export type { ClusterOptions } from './src/cluster/address.js';
export type { ModuleRef } from './src/core/modules.js';
export type { MaybePromise } from './src/core/promise.js';
export { Random } from './src/core/random.js';
export { loadTransitions } from './src/data/load.js';
export type { Recording } from './src/data/recorded.js';
export { Dataset, type DatasetLoadOptions, type Row, type SplitOptions } from './src/data/text/dataset.js';
export type { DatasetArrays, DatasetSource, OfflineData } from './src/data/types.js';
export {
  clip,
  type Device,
  jit,
  oneHot,
  pick,
  select,
  stopGradient,
  type Tensor,
  tf,
  valueAndGrads,
} from './src/engine/index.js';
export type { EnvLike } from './src/env/build-env.js';
export { checkEnv, type EnvReport } from './src/env/check-env.js';
export type { Env, Frame, Info, ParallelEnv, ParallelStepResult, ResetResult, StepResult } from './src/env/env.js';
export { EnvironmentDied } from './src/env/env.js';
export type { SpaceValue } from './src/env/spaces.js';
export { Box, Dict, Discrete, MultiBinary, MultiDiscrete, maskSize, type Space, Tuple } from './src/env/spaces.js';
export type { AgentSpec } from './src/env/team.js';
export type { TurnEnv, TurnResult, TurnStart } from './src/env/turn-env.js';
export type { VectorBatch, VectorEnv } from './src/env/vector-env.js';
export { type MultiFrequencyOptions, MultiFrequencySelection } from './src/evolution/multi-frequency.js';
export { type MutationOptions, Mutations } from './src/evolution/mutations.js';
export { PB2Mutations, type PB2Options } from './src/evolution/pb2.js';
export type {
  EvolutionContext,
  GenerationRecord,
  LeagueRecord,
  MemberRecord,
  MutationStrategy,
  SelectionStrategy,
} from './src/evolution/strategy.js';
export { type TournamentOptions, TournamentSelection } from './src/evolution/tournament.js';
export { type ExportOptions, exportPolicy } from './src/export/export-policy.js';
export { type Bot, type MatchOptions, type MatchResult, playMatch } from './src/games/match.js';
export type { BotFunction } from './src/games/movers.js';
export { searchPlayer } from './src/games/search.js';
export type { LlmAgent } from './src/llm/agent.js';
export type { LlmBatch } from './src/llm/examples.js';
export { type EvaluateLlmOptions, evaluateLlm } from './src/llm/gyms/evaluate.js';
export type { LlmEvaluation } from './src/llm/gyms/gym.js';
export { ReasoningGym, type ReasoningGymOptions } from './src/llm/gyms/reasoning.js';
export { PreferenceGym, SftGym, type SupervisedGymOptions } from './src/llm/gyms/supervised.js';
export type { RolloutReport } from './src/llm/gyms/transcripts.js';
export type { Reward, RewardFunction } from './src/llm/gyms/weighted-rewards.js';
export { type LanguageModel, loadModel } from './src/llm/language-model.js';
export type { LoraOptions } from './src/llm/lora.js';
export type { LoadModelOptions } from './src/llm/model/files.js';
export type { ChatMessage, ChatOptions, Message, Tokenizer } from './src/llm/model/tokenizer.js';
export type { LlmPopulationOptions } from './src/llm/population.js';
export type { ChatPrompt, Completion, GenerateOptions, Prompt } from './src/llm/prompts.js';
export { ChatAgent, type ChatAgentArgs, TextEnv, type ToolAction, ToolAgent } from './src/llm/rollouts/agents.js';
export type {
  ModelOutput,
  RolloutAgent,
  RolloutEnv,
  RolloutModel,
  TextStep,
  Trajectory,
  Workflow,
  WorkflowEpisode,
  WorkflowReward,
} from './src/llm/rollouts/contracts.js';
export { MultiTurnWorkflow, SingleTurnWorkflow } from './src/llm/rollouts/workflows.js';
export type { CustomNetwork } from './src/nn/custom.js';
export {
  addGumbelNoise,
  bestAction,
  type Distribution,
  maskScores,
  type Noise,
  policyDistribution,
  policyNetwork,
} from './src/nn/distributions.js';
export { featureCount } from './src/nn/features.js';
export type { NetOptions, Network, NetworkSpec } from './src/nn/network.js';
export type { Validation } from './src/training/api/agent-trainer.js';
export { createPopulation } from './src/training/api/create-population.js';
export {
  type FinetuneOptions,
  finetuneLlmPreference,
  finetuneLlmReasoning,
  finetuneLlmSft,
  type MultiAgentOffPolicyOptions,
  type MultiAgentOptions,
  type OfflineOptions,
  type OffPolicyOptions,
  type OnPolicyOptions,
  type ReasoningOptions,
  type SelfPlayOptions,
  type TrainingOptions,
  trainMultiAgentOffPolicy,
  trainMultiAgentOnPolicy,
  trainOffline,
  trainOffPolicy,
  trainOnPolicy,
  trainSelfPlay,
} from './src/training/api/training-functions.js';
export type { Logger, RunInfo, RunSummary } from './src/training/loop/logger.js';
export type { SelfPlayResult } from './src/training/loop/result.js';
export {
  type GenerationEvent,
  type MultiAgentResult,
  TrainingError,
  type TrainingResult,
} from './src/training/loop/result.js';
export type { StopReason } from './src/training/loop/stopping.js';
export type { TrainerConfig } from './src/training/spec/trainer-config.js';
