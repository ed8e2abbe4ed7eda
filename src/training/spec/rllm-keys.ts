// The config keys of rLLM 0.2, and those of verl that its scripts use most, in terms of Finch's own.
import { type Override, readValue } from '../../core/overrides.js';
import { foldName, show, suggest } from '../../core/text.js';
import { warn } from '../../core/warn.js';

/** Finch's key, and how to convert the value. `other` reads another of the given keys. */
type Rule = string | [key: string, convert: (value: unknown, other: (key: string) => unknown) => unknown];

const oneOf = (names: Record<string, string>) => (value: unknown) =>
  Object.hasOwn(names, String(value)) ? names[String(value)] : value;
/** verl switches things off with 0 or −1. */
const ifPositive = (value: unknown) => (typeof value === 'number' && value <= 0 ? null : value);
const MASKS = ['rllm.agent.overlong_filter', 'rllm.mask_truncated_samples', 'rllm.compact_filtering.enable'];
const mask: Rule = [
  'rollout.maskOverlong',
  (value, other) => (value === false ? MASKS.some((key) => other(key) === true) : value),
];
const credit = oneOf({ per_step: 'turn', broadcast: 'trajectory' });

const RULES: Record<string, Rule> = {
  'rllm.agent.max_steps': 'rollout.maxTurns',
  'rllm.agent.trajectory_timeout': 'rollout.timeout',
  'rllm.agent.agent_args': 'agentArgs',
  'rllm.env.env_args': 'envArgs',
  'rllm.workflow.use_workflow': 'useWorkflow',
  'rllm.workflow.n_parallel_tasks': 'rollout.concurrency',
  // rLLM's limit counts the first attempt too.
  'rllm.workflow.retry_limit': [
    'rollout.retries',
    (value) => (typeof value === 'number' ? Math.max(0, value - 1) : value),
  ],
  'rllm.workflow.workflow_args.timeout': 'rollout.timeout',
  'rllm.workflow.workflow_args.gamma': ['algorithm.gamma', ifPositive],
  'rllm.workflow.workflow_args': 'workflowArgs',
  ...Object.fromEntries(MASKS.map((key) => [key, mask])),
  'rllm.stepwise_advantage.enable': [
    'algorithm.credit',
    (on, other) => credit((on && other('rllm.stepwise_advantage.mode')) || 'broadcast'),
  ],
  'rllm.stepwise_advantage.mode': [
    'algorithm.credit',
    (mode, other) => credit(other('rllm.stepwise_advantage.enable') === false ? 'broadcast' : mode),
  ],
  'rllm.disable_thinking': ['model.templateVariables.enable_thinking', (value) => (value ? false : null)],
  'data.seed': 'seed',
  'algorithm.adv_estimator': ['algorithm.name', oneOf({ gae: 'LLMPPO', reinforce_plus_plus: 'LLMREINFORCE' })],
  'actor_rollout_ref.model.path': 'model.name',
  'actor_rollout_ref.model.lora_rank': 'model.lora.rank',
  'actor_rollout_ref.model.lora_alpha': 'model.lora.alpha',
  'actor_rollout_ref.actor.optim.lr': 'algorithm.lr',
  'actor_rollout_ref.actor.kl_loss_coef': [
    'algorithm.beta',
    (beta, other) => (other('actor_rollout_ref.actor.use_kl_loss') === false ? 0 : beta),
  ],
  'actor_rollout_ref.actor.use_kl_loss': [
    'algorithm.beta',
    (on, other) => (on ? (other('actor_rollout_ref.actor.kl_loss_coef') ?? 0.001) : 0),
  ],
  'actor_rollout_ref.rollout.n': 'algorithm.groupSize',
  'actor_rollout_ref.rollout.temperature': 'algorithm.temperature',
  'actor_rollout_ref.rollout.top_p': 'algorithm.topP',
  'actor_rollout_ref.rollout.top_k': ['algorithm.topK', ifPositive],
  'actor_rollout_ref.rollout.val_kwargs.n': 'validation.samples',
  'actor_rollout_ref.rollout.val_kwargs.temperature': 'validation.temperature',
  'trainer.total_epochs': 'training.numEpochs',
  'trainer.total_training_steps': 'training.maxSteps',
  'trainer.test_freq': ['validation.interval', ifPositive],
  'trainer.save_freq': ['checkpoint.steps', ifPositive],
  'trainer.default_local_dir': 'runDir',
};

/** Keys that are accepted with a warning, since Finch has nothing for them to act on. */
const IGNORED = [
  'rllm.agent.name',
  'rllm.agent.engine_args',
  'rllm.env.name',
  'rllm.workflow.name',
  'rllm.workflow.raise_on_error',
  'rllm.filter_token_mismatch',
  'data.gen_batch_size',
  'data.dataloader_num_workers',
  'data.filter_overlong_prompts',
  'data.return_raw_chat',
  'data.truncation',
  'trainer.project_name',
  'trainer.experiment_name',
  'trainer.n_gpus_per_node',
  'trainer.nnodes',
];
const FOREIGN_SECTIONS = ['rllm', 'actor_rollout_ref', 'trainer'];

function isUnder(path: readonly string[], key: string): boolean {
  return key.split('.').every((part, i) => foldName(path[i] ?? '') === foldName(part));
}

export function translateRllmKeys(owner: string, overrides: readonly Override[]): Override[] {
  const other = (key: string): unknown => {
    const found = overrides.findLast(({ path }) => isUnder(path, key));
    return found && readValue(owner, found);
  };
  return overrides.flatMap((override) => {
    const { path, value } = override;
    const name = path.join('.');
    if (isUnder(path, 'ray_init') || isUnder(path, 'ray_kwargs'))
      throw new TypeError(
        `${owner}: ${name} does not apply, since Finch does not use Ray. Set workers for threads, or cluster for several machines`,
      );
    if (IGNORED.some((key) => isUnder(path, key))) {
      warn(`${owner}: ${name} has no meaning in Finch, and is passed over`);
      return [];
    }
    const key = Object.keys(RULES).find((candidate) => isUnder(path, candidate));
    if (key === undefined) {
      if (!FOREIGN_SECTIONS.some((section) => isUnder(path, section))) return override;
      throw new TypeError(
        `${owner}: unknown key ${show(name)}, or one of rLLM's that Finch does not have. ${suggest(name, Object.keys(RULES)).replace(/^Known: .*/, 'docs/from-rllm.md lists those that it has.')}`,
      );
    }
    const rule = RULES[key];
    const [target, converted] =
      typeof rule === 'string' ? [rule, value] : [rule[0], rule[1](readValue(owner, override), other)];
    return { path: [...target.split('.'), ...path.slice(key.split('.').length)], value: converted };
  });
}
