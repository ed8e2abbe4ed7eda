// The keys of AgileRL's manifest that Finch names differently, has no use for, or cannot honour.

import { ALGORITHMS } from '../../algorithms/built-in.js';
import { type AlgorithmBase, expandLearningRate } from '../../src/agent/algorithm/definition.js';
import { isLlmKind } from '../../src/agent/algorithm/llm-definition.js';
import { isPlainObject } from '../../src/core/options.js';
import type { Problems } from '../../src/core/problems.js';
import { show } from '../../src/core/text.js';
import { isDatasetId } from '../../src/data/text/formats.js';
import { ALL_OPTIONS } from '../../src/training/spec/options.js';
import { after, type Entry, findPath, isAmong, isAt, moved, refuse, type Warnings } from './entry.js';
import { isOlderForm } from './init-hp.js';
import { checkMultiTurnKeys, withoutMultiTurnKeys } from './multi-turn.js';
import { withRewardKeys } from './rewards.js';
import { hyperparametersOf } from './schema.js';

/** AgileRL's keys, and Finch's for them. They are applied in order, each to the result of those before. */
const ALIASES: Record<string, string> = {
  ...Object.fromEntries(ALL_OPTIONS.flatMap(({ keys }) => keys.aliases?.map((alias) => [alias, keys.file]) ?? [])),
  tournament_selection: 'selection_strategy',
  'algorithm.net_config': 'network',
  'algorithm.pretrained_model_name_or_path': 'network.model',
  'algorithm.lora_config': 'network.lora_config',
  'algorithm.max_output_tokens': 'algorithm.max_new_tokens',
  'algorithm.min_output_tokens': 'algorithm.min_new_tokens',
  'algorithm.nll_alpha': 'algorithm.nll_coef',
  'algorithm.loss_type': 'algorithm.objective',
  'environment.env_name': 'environment.name',
  'environment.env_config': 'environment.options',
  'environment.config': 'environment.options',
  'environment.dataset_path': 'environment.dataset',
  'environment.hf_dataset_id': 'environment.dataset',
  'environment.rubric_file_path': 'environment.reward.module',
  'environment.reward_file_path': 'environment.reward.module',
  'environment.rubric_name': 'environment.reward.export_name',
  'environment.reward_fn_name': 'environment.reward.export_name',
  'training.population_size': 'training.pop_size',
  'network.pretrained_model_name_or_path': 'network.model',
  'network.lora_config.r': 'network.lora.rank',
  'network.lora_config.lora_r': 'network.lora.rank',
  'network.lora_config.lora_alpha': 'network.lora.alpha',
  'network.lora_config.target_modules': 'network.lora.target_modules',
  'replay_buffer.memory_size': 'replay_buffer.max_size',
  'replay_buffer.per_buffer_args.alpha': 'replay_buffer.alpha',
};

/** Aliases that give way to the key that they stand for, where a file has both. */
const FALLBACKS: Record<string, string> = {
  'mutation.rand_seed': 'training.seed',
  'replay_buffer.n_step_buffer_args.n_step': 'algorithm.n_step',
  'algorithm.max_model_len': 'network.max_context_length',
};

/** Keys without effect, by section: they tune PyTorch, vLLM or Arena, or choose a refinement that Finch lacks. */
const IGNORED: Record<string, string> = {
  algorithm: `cudagraphs torch_compile torch_compiler share_encoders use_rollout_buffer rollout_buffer_config num_envs
    normalize_images vect_noise_dim mean_noise combined_reward action_batch_size bptt_sequence_type use_vllm vllm_config
    vllm_engine_args vllm_lora_export_dir vllm_importance_sampling_correction vllm_importance_sampling_cap
    vllm_max_logprob_gap vllm_max_clip_fraction use_separate_reference_adapter calc_position_embeddings
    gradient_checkpointing use_liger_loss use_liger_kernel use_mamba_kernels cast_logprobs_to_fp32 quantization fsdp
    activation_offload moe_lora_recompute use_sequence_packing lora_target_scope chunk_rows attn_implementation
    micro_batch_size_per_gpu hf_generate_chunk_size thinking_token_budget constrain_answer_pattern answer_pattern
    answer_continuation reduce_memory_peak use_memory_efficient_params
    repetition_penalty min_p max_row_tokens use_kl_advantage_shaping importance_sampling_level advantage_granularity
    action_granularity whiten_advantages adv_norm adv_clip_range filter_zero_adv adv_filter_eps loss_norm kl_clamp
    turn_advantage_trajectory_fallback old_logprobs_source off_policy_token_mask_bounds use_bias_correction_kl
    off_policy_sequence_mask_threshold profiling_config share_grad_clip critic_warmup_steps turn_level_clip
    turn_ratio_pooling turn_value_reduction fuse_actor_critic_pass eval_n_samples`,
  environment: `env_type objective version custom default_type sync min_reward max_turns strict_chat_template_boundary
    apply_chat_template chat_template_kwargs request_timeout_s max_concurrent_resets`,
  training: `name checkpoint_optimizer checkpoint_export eval_samples_per_task eval_greedy eval_max_concurrent_episodes
    evo_epochs episode_steps reporting_interval experience_sharing env_resource_ratio rollout_mode
    rollout_batch_size rollout_engines_per_agent training_gpus_per_agent weight_sync_backend weight_sync_interval
    reuse_prefix_cache_across_syncs rollout_version_stamp`,
  mutation: `name network dormant_threshold super_param_mut regrama_param_mut amplified_gauss_param_mut
    random_reset_param_mut`,
  selection_strategy: 'name',
  replay_buffer: 'kind name standard_buffer max_rollout_version_lag drop_uninformative_groups group_replay_max_age',
  'network.lora_config': 'lora_dropout bias task_type target_parameters',
};

/** Keys of `environment` that are refused, since a run without them would train on another task than the file's. */
const PYTHON_ONLY = 'entrypoint factory path env_wrappers wrappers env_url env_image env_packages chat_template_path';

/** Sections that a file may leave empty, and that have no counterpart. */
const WRAPPERS = ['network.lora_config', 'replay_buffer.per_buffer_args', 'replay_buffer.n_step_buffer_args'];

/** The entry under Finch's name for it, which does not depend on the algorithm. */
export function renamed(given: Entry): Entry {
  let entry = given;
  for (const [table, implied] of [
    [FALLBACKS, true],
    [ALIASES, false],
  ] as const) {
    for (const [old, key] of Object.entries(table)) {
      const rest = after(entry, old);
      if (rest) entry = { ...moved(entry, key, rest), implied: implied || entry.implied };
    }
  }
  return entry;
}

/** `prompt_template` has keys such as `system_0` and `user_1`. */
function joinTemplate(entries: Entry[]): Entry[] {
  const parts = entries.filter((entry) => after(entry, 'environment.prompt_template') && entry.value !== null);
  const messages = new Map<number, { role: string; content: unknown }>();
  for (const part of parts) {
    const [, role, index] =
      part.path
        .slice(2)
        .join('.')
        .match(/^([a-z]+)_(\d+)$/i) ?? [];
    if (!role) refuse(part, 'must be a role and a position, such as user_1');
    messages.set(Number(index), { role: role.toLowerCase(), content: part.text ?? part.value });
  }
  const list = [...messages].sort(([a], [b]) => a - b).map(([, message]) => message);
  const joined = parts.slice(-1).map((last) => moved(last, 'environment.conversation_template', [], list));
  return [...joined, ...entries.filter((entry) => !after(entry, 'environment.prompt_template'))];
}

/** AgileRL's `clip_coef: [low, high]` gives the bounds of the probability ratio, and Finch's their distance from 1. */
function fromRatioBounds(entry: Entry, bounds: unknown[], algorithm: AlgorithmBase): Entry[] {
  const [low, high] = bounds.map((bound) => (typeof bound === 'number' ? bound : Number.NaN));
  if (bounds.length !== 2 || !(low >= 0 && low <= 1 && high >= 1))
    refuse(entry, `is ${show(bounds)}, but a ratio's bounds are two numbers on either side of 1, such as [0.8, 1.2]`);
  const [below, extra] = [1 - low, high + low - 2].map((distance) => Number(distance.toFixed(12)) + 0);
  const hasUpper = 'clipHigher' in algorithm.hyperparameters;
  if (extra < 0 || (extra > 0 && !hasUpper))
    refuse(
      entry,
      `is ${show(bounds)}, but ${algorithm.name}'s upper bound must be ${hasUpper ? 'at least ' : ''}as far from 1 as its lower one`,
    );
  return [
    moved(entry, 'algorithm.clip_coef', [], below),
    ...(hasUpper ? [moved(entry, 'algorithm.clip_higher', [], extra)] : []),
  ];
}

const COSINE_SECTIONS = 'cosine_lr_schedule_config cosine_lr_scheduler';
const COSINE_KEYS = {
  num_steps: 'decay_steps',
  num_epochs: 'decay_steps',
  warmup_proportion: 'warmup_steps',
  min_lr_ratio: 'min_lr_ratio',
};

/** An entry of AgileRL's cosine schedule. `rest` is its path within that section. */
function fromCosineSchedule(entry: Entry, rest: string[]): Entry[] {
  const implied = (key: string, value: unknown): Entry => ({
    ...moved(entry, 'algorithm', [key], value),
    implied: true,
  });
  if (entry.value === null || (rest.length === 0 && entry.value === false)) return [];
  const cosine = implied('lr_scheduler_type', 'cosine');
  if (rest.length === 0)
    return entry.value === true || isPlainObject(entry.value) ? [cosine] : refuse(entry, 'must be a section');
  const [name, key] =
    Object.entries(COSINE_KEYS).find(([known]) => isAmong(rest.join('.'), known)) ??
    refuse(entry, `is unknown. A cosine schedule has ${Object.keys(COSINE_KEYS).join(', ')}`);
  if (name === 'warmup_proportion' && Number(entry.value) >= 1) refuse(entry, 'must be below 1');
  // The versions of AgileRL that have num_steps end their decay at a tenth of the rate by default.
  return [cosine, ...(name === 'num_steps' ? [implied('min_lr_ratio', 0.1)] : []), moved(entry, 'algorithm', [key])];
}

/** An entry that names a hyperparameter at the end of `section`. */
function fromHyperparameter(entry: Entry, section: string, algorithm: AlgorithmBase, warnings: Warnings): Entry[] {
  const [name, ...rest] = after(entry, section) ?? [];
  const has = (owner: AlgorithmBase, wanted = name): boolean =>
    isAmong(wanted, Object.keys(hyperparametersOf(owner)).join(' '));
  const as = (key: string, value = entry.value): Entry => moved(entry, section, [key, ...rest], value);
  if (name === undefined || has(algorithm)) return [entry];
  const rates = isAmong(name, 'lr') ? Object.keys(expandLearningRate(algorithm.definition, { lr: 0 }) as object) : [];
  if (rates.length > 0) return rates.map((rate) => ({ ...as(rate), implied: true }));
  if (isLlmKind(algorithm.kind)) {
    if (isAmong(name, COSINE_SECTIONS) && section === 'algorithm') return fromCosineSchedule(entry, rest);
    if (isAmong(name, 'lr_actor')) return [as('lr')];
    if (isAmong(name, 'lr_critic')) return warnings.ignored(entry, 'the value head learns at the rate of the adapter');
    if (isAmong(name, 'batch_size'))
      return section === 'algorithm' ? [moved(entry, 'environment.batch_size', rest)] : warnings.ignored(entry);
    if (isAmong(name, 'whiten_advantages') && has(algorithm, 'normalizeAdvantages')) return [as('normalizeAdvantages')];
    const norm = entry.value === 'mean_std' || entry.value === 'mean_only';
    if (isAmong(name, 'adv_norm') && norm && has(algorithm, 'scaleRewards'))
      return [as('scaleRewards', entry.value === 'mean_std')];
  }
  // AgileRL's files give these keys to whole families of algorithms, even to those that lack them.
  const shared = isLlmKind(algorithm.kind) ? 'beta group_size' : 'learn_step';
  const isStray =
    isAmong(name, `${IGNORED.algorithm} ${COSINE_SECTIONS} ${shared}`) ||
    (isOlderForm(entry) && ALGORITHMS.some((other) => has(other)));
  return isStray ? warnings.ignored(entry) : [entry];
}

function translate(entry: Entry, algorithm: AlgorithmBase, warnings: Warnings): Entry[] {
  const { value } = entry;
  if (isAmong(entry.path[0], 'api_version') || entry.path[0] === '$schema') return [];
  if (WRAPPERS.some((key) => isAt(entry, key)) && entry.text === undefined) return [];
  if (isAt(entry, 'replay_buffer.alpha') && isOlderForm(entry) && 'alpha' in algorithm.hyperparameters)
    return [moved(entry, 'algorithm.alpha')];
  if (isAt(entry, 'algorithm.clip_coef') && Array.isArray(value) && 'clipCoef' in algorithm.hyperparameters)
    return fromRatioBounds(entry, value, algorithm);
  if (after(entry, 'mutation.rl_hp_selection')?.length === 1 && Array.isArray(value))
    return translate({ ...entry, path: [...entry.path, 'choices'] }, algorithm, warnings);
  for (const section of ['algorithm', 'mutation.rl_hp_selection'])
    if (after(entry, section)) return fromHyperparameter(entry, section, algorithm, warnings);
  if (Object.entries(IGNORED).some(([section, names]) => isAmong(after(entry, section)?.[0], names)))
    return warnings.ignored(entry);
  if (isAt(entry, 'training.checkpoint_path'))
    return warnings.ignored(entry, 'checkpoints go in the run folder, which --out names');

  if (isAt(entry, 'environment.response_column'))
    return value === null ? [] : [moved(entry, 'environment.columns', [entry.text ?? ''], 'response')];
  if (isAmong(after(entry, 'environment')?.[0], PYTHON_ONLY)) {
    if (value === null) return [];
    refuse(
      entry,
      'is not supported. Register the finished environment with Gymnasium, and name it gymnasium:MODULE:ID',
    );
  }
  if (isAt(entry, 'environment.rewards')) return [withRewardKeys(entry)];
  if (isAt(entry, 'environment.reward.module') && /\.py$/.test(String(value)))
    refuse(
      entry,
      'is Python. Give environment.reward: a JavaScript or TypeScript module, exact, gsm8k, or the name of a task',
    );
  const isHubId = isAt(entry, 'environment.dataset') && isDatasetId(String(value)) && !findPath(entry, String(value));
  if (isHubId && !isLlmKind(algorithm.kind))
    refuse(entry, `is ${show(value)}, which is no local file. Only a language model's dataset may be a hub id`);
  return [entry];
}

/** An entry that is refused is noted in `problems`, and left out. */
export function fromManifest(
  given: Entry[],
  algorithm: AlgorithmBase,
  warnings: Warnings,
  problems: Problems,
): Entry[] {
  const isLlm = isLlmKind(algorithm.kind);
  if (isLlm) problems.attempt(() => checkMultiTurnKeys(given, warnings));
  const entries = isLlm ? withoutMultiTurnKeys(given) : given;
  const joined =
    problems.attempt(() => joinTemplate(entries)) ??
    entries.filter((entry) => !after(entry, 'environment.prompt_template'));
  return joined.flatMap((entry) => problems.attempt(() => translate(entry, algorithm, warnings), entry.line) ?? []);
}
