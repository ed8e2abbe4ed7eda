// The run that a config file for AgentTrainer describes.
import { AgentTrainer, type AgentTrainerOptions, TRAINER_ALGORITHMS } from '../../algorithms/agent-trainer.js';
import { FrozenLakeEnv } from '../../envs/text/frozen-lake.js';
import { GuessNumberEnv } from '../../envs/text/guess-number.js';
import { ToolEnv } from '../../envs/text/tool-env.js';
import type { ModuleRef } from '../../src/core/modules.js';
import { standardDeviation } from '../../src/core/statistics.js';
import { foldName, show, suggest } from '../../src/core/text.js';
import { ChatAgent, ToolAgent } from '../../src/llm/rollouts/agents.js';
import { trainerKeys } from '../../src/training/spec/trainer-config.js';
import { toFileForm } from '../config/assemble.js';
import { moduleOf } from '../config/environments.js';
import { type Code, trainerFileSchema } from '../config/schema.js';
import type { TrainerFile } from '../config/trainer-file.js';
import { UsageError } from '../exit.js';
import { type ConfiguredRun, recordedCluster, recordedTracking } from './configured-run.js';
import { taskOf } from './gyms.js';
import { loadAdapter } from './language.js';

function classOf<T>(key: string, code: Code | undefined, builtIn: Record<string, T>): T | ModuleRef | undefined {
  const own = moduleOf(`agent_trainer.${key}`, code);
  const name = code?.name;
  if (name === undefined) return own;
  if (own) throw new UsageError(`agent_trainer.${key} has a name and a module. Give one`);
  const names = Object.keys(builtIn);
  const known = names.find((candidate) => foldName(candidate) === foldName(name));
  if (known) return builtIn[known];
  const advice = names.length > 0 ? suggest(name, names) : "Give a module's path.";
  throw new UsageError(`agent_trainer.${key} is ${show(name)}, which is not built in. ${advice}`);
}

function optionsOf({ agentTrainer: section }: TrainerFile['own']): AgentTrainerOptions {
  const { task: name, taskOptions, trainDataset, valDataset } = section;
  if (name === undefined && taskOptions !== undefined)
    throw new UsageError('agent_trainer.task_options needs agent_trainer.task');
  if (name !== undefined && trainDataset)
    throw new UsageError('agent_trainer.task and agent_trainer.train_dataset are alternatives. Give one');
  const task = name === undefined ? undefined : taskOf('agent_trainer.task', name, taskOptions);
  return {
    agentClass: classOf('agent_class', section.agentClass, { ChatAgent, ToolAgent }),
    envClass: classOf('env_class', section.envClass, { GuessNumberEnv, FrozenLakeEnv, ToolEnv }),
    workflowClass: classOf<never>('workflow_class', section.workflowClass, {}),
    trainDataset: trainDataset ?? task?.trainDataset,
    valDataset: valDataset ?? task?.testDataset,
  } as AgentTrainerOptions;
}

export function trainerRun({ own, config }: TrainerFile): ConfiguredRun {
  const options = optionsOf(own);
  // The command gives the real run folder later. Until then, the checkpoint settings need one to be accepted.
  const trainerWith = (seed = config.seed): AgentTrainer =>
    new AgentTrainer({ ...options, config: { ...config, runDir: '.', seed } });
  const trainer = trainerWith();
  const tracking = { ...recordedTracking(config.tracking), logCsv: undefined };
  return {
    document: {
      ...(toFileForm(trainerFileSchema, { ...own, cluster: recordedCluster(own.cluster) }) as object),
      ...(toFileForm(trainerKeys(TRAINER_ALGORITHMS), { ...config, tracking }) as object),
    },
    loadsModel: true,
    cluster: own.cluster,
    spec: (overrides) => trainer.spec(overrides),
    async evaluate(path, settings) {
      const { env, episodes: rows, seed } = settings;
      if (env !== undefined) throw new UsageError("--env does not apply: this run's agent plays its own environment");
      const agent = await loadAdapter(path, settings);
      const { fitness, metrics, rollouts } = await trainerWith(seed).evaluate({ agent, rows });
      const returns = rollouts.map(({ reward }) => reward);
      return { mean: fitness, std: standardDeviation(returns), returns, metrics };
    },
  };
}
