// The recipe of an AgentTrainer.
import { AgentTrainer, TRAINER_ALGORITHMS } from '../../algorithms/agent-trainer.js';
import { FrozenLakeEnv } from '../../envs/text/frozen-lake.js';
import { GuessNumberEnv } from '../../envs/text/guess-number.js';
import { ToolEnv } from '../../envs/text/tool-env.js';
import type { ModuleRef } from '../../src/core/modules.js';
import { deviation } from '../../src/core/statistics.js';
import { foldName, show, suggest } from '../../src/core/text.js';
import { ChatAgent, ToolAgent } from '../../src/llm/rollouts/agents.js';
import { ELITE_FOLDER } from '../../src/storage/run-folder.js';
import type { AgentTrainerOptions } from '../../src/training/llm/agent-trainer.js';
import { spelledOut } from '../../src/training/llm/config.js';
import { spelled } from '../config/assemble.js';
import { moduleOf } from '../config/environments.js';
import { type Code, trainerFileSchema } from '../config/schema.js';
import type { TrainerFile } from '../config/trainer-file.js';
import { UsageError } from '../exit.js';
import { taskOf } from './gyms.js';
import { loadAdapter } from './language.js';
import type { Launch, Recipe } from './recipe.js';
import { clusterOf, recordedCluster, recordedTracking } from './settings.js';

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

function launched({ own, config }: TrainerFile, { folder, resume }: Launch): object {
  const placed = { ...config, cluster: clusterOf(own.cluster) };
  if (folder === undefined) return { ...placed, checkpoint: {}, tracking: { verbose: false } };
  return {
    ...placed,
    runDir: folder,
    saveElite: true,
    checkpoint: { ...config.checkpoint, resume: resume ? folder : undefined },
    tracking: { ...config.tracking, logCsv: true },
  };
}

export function trainerRecipe(file: TrainerFile): Recipe {
  const { own, config } = file;
  const options = optionsOf(own);
  const trainerWith = (settings: object): AgentTrainer => new AgentTrainer({ ...options, config: settings });
  const alone = { ...config, checkpoint: {} };
  // Building one refuses classes and rows that don't go together.
  trainerWith(alone);
  const tracking = { ...recordedTracking(config.tracking), logCsv: undefined };
  return {
    document: {
      ...(spelled(trainerFileSchema, { ...own, cluster: recordedCluster(own.cluster) }) as object),
      ...(spelled(spelledOut(TRAINER_ALGORITHMS), { ...config, tracking }) as object),
    },
    elite: ELITE_FOLDER,
    loadsModel: true,
    tracking: { ...config.tracking, overwriteCheckpoints: config.checkpoint.overwrite },
    train: async (launch) =>
      trainerWith(launched(file, launch)).train({ signal: launch.signal, loggers: [launch.logger] }),
    async evaluate(path, scoring) {
      const { env, episodes: rows, seed = config.seed } = scoring;
      if (env !== undefined) throw new UsageError("--env does not apply: this run's agent plays its own environment");
      const agent = await loadAdapter(path, scoring);
      const { fitness, metrics, rollouts } = await trainerWith({ ...alone, seed }).evaluate({ agent, rows });
      const returns = rollouts.map(({ reward }) => reward);
      return { mean: fitness, std: deviation(returns), returns, metrics };
    },
    close: async () => {},
  };
}
