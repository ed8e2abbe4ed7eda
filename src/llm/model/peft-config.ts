// The adapter_config.json of PEFT, Hugging Face's library of adapters.
import { count, isRecord, parseOptions, z } from '../../core/options.js';
import { show } from '../../core/text.js';
import type { Json } from '../../storage/json.js';
import { type Lora, linearModules, shortName } from '../lora.js';
import type { ModelData } from './data.js';
import { peftNameOf } from './tensors.js';

export const ADAPTER_CONFIG = 'adapter_config.json';

/** Settings that make an adapter more than `x · a · b · alpha / rank` on some projections. */
const UNSUPPORTED_SETTINGS = [
  'use_dora',
  'modules_to_save',
  'rank_pattern',
  'alpha_pattern',
  'bias',
  'lora_bias',
  'layer_replication',
  'trainable_token_indices',
  'target_parameters',
  'alora_invocation_tokens',
  'use_qalora',
  'use_bdlora',
  'arrow_config',
];
/**
 * These initialisations subtract the initial adapter from the base model, so the adapter fits only that changed model.
 */
const CHANGES_BASE = /^(pissa|olora|corda|loftq|lora_ga)/i;

const configSchema = z.looseObject({
  peft_type: z.literal('LORA'),
  r: count.default(8),
  lora_alpha: z.number().gt(0).default(8),
  use_rslora: z.boolean().nullish(),
  base_model_name_or_path: z.string().nullish(),
  revision: z.string().nullish(),
});

export type PeftConfig = z.output<typeof configSchema>;

function assertPlainLora(config: Json): void {
  const isOn = (value: unknown): boolean =>
    isRecord(value) ? Object.keys(value).length > 0 : !!value && value !== 'none';
  // PEFT keeps the settings of each variant under a key of this form, which is null for plain LoRA.
  const variants = Object.keys(config).filter((key) => /^(?!eva_|megatron_|runtime_).*_config$/.test(key));
  const unsupported = CHANGES_BASE.test(String(config.init_lora_weights))
    ? 'init_lora_weights'
    : [...UNSUPPORTED_SETTINGS, ...variants].find((key) => isOn(config[key]));
  if (unsupported)
    throw new Error(`its ${unsupported} is ${show(config[unsupported])}. Supported: plain LoRA and rsLoRA`);
}

/** Throws unless the config describes plain LoRA or rsLoRA. */
export function parsePeftConfig(json: Json): PeftConfig {
  const config = parseOptions(ADAPTER_CONFIG, configSchema, json);
  assertPlainLora(config);
  return config;
}

/** PEFT's `target_modules`: short names such as `q_proj`, or the full names if the short ones would match too many. */
function targetModulesOf(model: ModelData, { modules }: Lora): string[] {
  // A vision tower has projections with the same short names.
  if (model.config.multimodal) return modules.map((module) => peftNameOf(model.config, module));
  const shortNames = new Set(modules.map(shortName));
  return linearModules(model).filter((name) => shortNames.has(shortName(name))).length === modules.length
    ? [...shortNames]
    : modules;
}

export function peftConfigOf(model: ModelData, lora: Lora): Json {
  return {
    peft_type: 'LORA',
    task_type: 'CAUSAL_LM',
    base_model_name_or_path: model.name,
    revision: model.revision ?? null,
    r: lora.rank,
    lora_alpha: lora.alpha,
    lora_dropout: 0,
    target_modules: targetModulesOf(model, lora),
    fan_in_fan_out: model.config.family === 'gpt2',
    bias: 'none',
    inference_mode: true,
  };
}
