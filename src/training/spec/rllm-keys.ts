// The config keys of rLLM 0.2, and those of verl that its scripts use most, in terms of Finch's own.
import { type Override, readValue } from '../../core/overrides.js';
import { foldName, messageOf, show, suggest } from '../../core/text.js';

/** Reads another of the given keys. */
type Other = (key: string) => unknown;
/**
 * Finch's key; or that and how to convert the value; or a function that gives Finch's keys and values, or undefined
 * where the key has no effect. A function's error completes a sentence that starts with the key.
 */
type Rule =
  | string
  | [key: string, convert: (value: unknown, other: Other) => unknown]
  | ((value: unknown, other: Other) => Record<string, unknown> | undefined);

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

const ACTOR = 'actor_rollout_ref.actor';
/** The defaults of `algorithm.clipCoef` and `algorithm.groupSize`. */
const [CLIP_COEF, GROUP_SIZE] = [0.2, 8];
const LOGGERS = { console: 'tracking.verbose', wandb: 'tracking.wb', tensorboard: 'tracking.tensorboard' };

/** A key for something that Finch does in one way, which is the only value that it accepts. */
const only =
  (accepted: unknown, reason: string): Rule =>
  (value) => {
    if (value === accepted || value === null) return {};
    throw new TypeError(`is ${show(value)}, but ${reason}. Leave it out, or set it to ${accepted}`);
  };

/** verl gives the upper bound's distance from 1, and Finch what that adds to the lower bound's. */
const clipHigher: Rule = (high, other) => {
  const low =
    other(`${ACTOR}.clip_ratio_low`) ?? other(`${ACTOR}.clip_ratio`) ?? other('algorithm.clipCoef') ?? CLIP_COEF;
  if (typeof high !== 'number' || typeof low !== 'number') return { 'algorithm.clipHigher': high };
  if (high < low) throw new TypeError(`is ${high}, but must be at least the lower clip ratio, ${low}`);
  return { 'algorithm.clipHigher': Number((high - low).toFixed(12)) || null };
};

/** verl counts the rows of an optimiser step, and Finch their rollouts. */
const miniBatch: Rule = [
  'algorithm.batchSize',
  (rows, other) => {
    const groupSize = other('algorithm.groupSize') ?? other('actor_rollout_ref.rollout.n') ?? GROUP_SIZE;
    return Number.isInteger(rows) && typeof groupSize === 'number' ? (rows as number) * groupSize : rows;
  },
];

const loggers: Rule = (value) => {
  const names = [value].flat();
  const unknown = names.filter((name) => name !== null && !Object.hasOwn(LOGGERS, String(name)));
  if (unknown.length > 0)
    throw new TypeError(`has ${unknown.map(show).join(', ')}, but Finch logs to ${Object.keys(LOGGERS).join(', ')}`);
  const settings = Object.entries(LOGGERS).map(([name, key]) => [key, value === null ? null : names.includes(name)]);
  return Object.fromEntries(settings);
};

const ifWandb =
  (key: string): Rule =>
  (value, other) =>
    (other('tracking.wb') ?? [other('trainer.logger')].flat().includes('wandb')) ? { [key]: value } : undefined;

const average: Rule = (mode) => {
  // A mean of each sequence's sum weighs every token the same, as a mean over tokens does.
  if (mode === null || mode === 'token-mean' || mode === 'seq-mean-token-sum') return { 'algorithm.average': null };
  if (mode === 'seq-mean-token-mean') return { 'algorithm.average': 'sequence' };
  throw new TypeError(`must be token-mean, seq-mean-token-sum or seq-mean-token-mean, got ${show(mode)}`);
};

const OPTIM = `${ACTOR}.optim`;

/** verl takes the number of warm-up steps, unless that is negative, and then their share of the run. */
const warmup: Rule = (_, other) => {
  const steps = other(`${OPTIM}.lr_warmup_steps`) ?? null;
  if (ifPositive(steps) !== null || steps === 0) return { 'algorithm.warmupSteps': steps };
  const share = other(`${OPTIM}.lr_warmup_steps_ratio`) ?? null;
  if (typeof share === 'number' && share >= 1)
    throw new TypeError(`gives a warm-up ratio of ${share}, which must be below 1`);
  return { 'algorithm.warmupSteps': share };
};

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
  [`${OPTIM}.lr`]: 'algorithm.lr',
  [`${OPTIM}.lr_warmup_steps`]: warmup,
  [`${OPTIM}.lr_warmup_steps_ratio`]: warmup,
  [`${OPTIM}.warmup_style`]: 'algorithm.lrSchedulerType',
  [`${OPTIM}.lr_scheduler_type`]: 'algorithm.lrSchedulerType',
  [`${OPTIM}.min_lr_ratio`]: 'algorithm.minLrRatio',
  [`${OPTIM}.num_cycles`]: only(0.5, "Finch's cosine decay is half a cycle"),
  [`${OPTIM}.weight_decay`]: 'algorithm.weightDecay',
  'actor_rollout_ref.actor.kl_loss_coef': [
    'algorithm.beta',
    (beta, other) => (other('actor_rollout_ref.actor.use_kl_loss') === false ? 0 : beta),
  ],
  'actor_rollout_ref.actor.use_kl_loss': [
    'algorithm.beta',
    (on, other) => (on ? (other('actor_rollout_ref.actor.kl_loss_coef') ?? 0.001) : 0),
  ],
  [`${ACTOR}.clip_ratio`]: ['algorithm.clipCoef', (both, other) => other(`${ACTOR}.clip_ratio_low`) ?? both],
  [`${ACTOR}.clip_ratio_low`]: 'algorithm.clipCoef',
  [`${ACTOR}.clip_ratio_high`]: clipHigher,
  [`${ACTOR}.ppo_mini_batch_size`]: miniBatch,
  [`${ACTOR}.ppo_epochs`]: 'algorithm.updateEpochs',
  [`${ACTOR}.grad_clip`]: 'algorithm.maxGradNorm',
  [`${ACTOR}.loss_agg_mode`]: average,
  [`${ACTOR}.entropy_coeff`]: only(0, 'Finch has no entropy bonus for language models'),
  [`${ACTOR}.kl_loss_type`]: only('low_var_kl', 'Finch has one estimate of the KL divergence'),
  'algorithm.norm_adv_by_std_in_grpo': 'algorithm.scaleRewards',
  'algorithm.use_kl_in_reward': only(false, 'Finch has one KL penalty, whose weight is algorithm.beta'),
  'rllm.rejection_sample.enable': only(false, 'Finch does not replace groups whose rewards are all equal'),
  'trainer.critic_warmup': only(0, 'Finch trains the value head and the policy together'),
  'trainer.default_hdfs_dir': only(null, 'Finch writes only to local folders'),
  'trainer.logger': loggers,
  'trainer.project_name': ifWandb('tracking.wandbProject'),
  'trainer.experiment_name': ifWandb('tracking.wandbRunName'),
  'trainer.val_before_train': 'validation.beforeTraining',
  'actor_rollout_ref.rollout.val_kwargs.top_p': 'validation.topP',
  'actor_rollout_ref.rollout.val_kwargs.top_k': ['validation.topK', ifPositive],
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
  'trainer.n_gpus_per_node',
  'trainer.nnodes',
  'rllm.rejection_sample.multiplier',
  'algorithm.kl_ctrl',
  // These lay a model out on GPUs, or tune the inference server.
  ...[
    'hybrid_engine',
    'model.use_remove_padding',
    'model.enable_gradient_checkpointing',
    'actor.strategy',
    'actor.use_dynamic_bsz',
    'actor.ppo_micro_batch_size',
    'actor.ppo_micro_batch_size_per_gpu',
    'actor.ppo_max_token_len_per_gpu',
    'actor.ulysses_sequence_parallel_size',
    'actor.fsdp_config',
    'ref',
    'rollout.name',
    'rollout.mode',
    'rollout.enforce_eager',
    'rollout.free_cache_engine',
    'rollout.gpu_memory_utilization',
    'rollout.tensor_model_parallel_size',
    'rollout.log_prob_micro_batch_size',
    'rollout.log_prob_micro_batch_size_per_gpu',
  ].map((key) => `actor_rollout_ref.${key}`),
];
const FOREIGN_SECTIONS = ['rllm', 'actor_rollout_ref', 'trainer'];

/** Whether a path starts with a dotted key, in any letter case. */
export function isUnder(path: readonly string[], key: string): boolean {
  return key.split('.').every((part, i) => foldName(path[i] ?? '') === foldName(part));
}

/** One of the settings in `all`, under Finch's keys. Undefined for one that has no effect. */
export function translateRllmKey(owner: string, override: Override, all: readonly Override[]): Override[] | undefined {
  const other: Other = (key) => {
    const found = all.findLast(({ path }) => isUnder(path, key));
    return found && readValue(found.where ?? owner, found);
  };
  const { path, value, where = owner } = override;
  const name = path.join('.');
  if (isUnder(path, 'ray_init') || isUnder(path, 'ray_kwargs'))
    throw new TypeError(
      `${where}: ${name} does not apply, since Finch does not use Ray. Set workers for threads, or cluster for several machines`,
    );
  if (IGNORED.some((key) => isUnder(path, key))) return undefined;
  const key = Object.keys(RULES).find((candidate) => isUnder(path, candidate));
  if (key === undefined) {
    if (!FOREIGN_SECTIONS.some((section) => isUnder(path, section))) return [override];
    throw new TypeError(
      `${where}: unknown key ${show(name)}, or one of rLLM's that Finch does not have. ${suggest(name, Object.keys(RULES)).replace(/^Known: .*/, 'docs/from-rllm.md lists those that it has.')}`,
    );
  }
  const as = ([target, converted]: [string, unknown]): Override => ({
    path: [...target.split('.'), ...path.slice(key.split('.').length)],
    value: converted,
    where: `${where}: ${name}`,
  });
  const rule = RULES[key];
  if (typeof rule === 'string') return [as([rule, value])];
  const read = readValue(where, override);
  if (Array.isArray(rule)) return [as([rule[0], rule[1](read, other)])];
  try {
    const settings = rule(read, other);
    return settings && Object.entries(settings).map(as);
  } catch (cause) {
    throw new TypeError(`${where}: ${name} ${messageOf(cause)}`, { cause });
  }
}
