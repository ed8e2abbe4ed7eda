import { describe, expect, it } from 'vitest';
import { serveDataset } from '../support/dataset-hub.js';
import { captureWarnings } from '../support/helpers.js';
import { resolved } from './support.js';

const NETWORK = `
    latent_dim: 24
    encoder_config:
        hidden_size: [48]
        activation: Tanh
        min_mlp_nodes: 32
    head_config:
        hidden_size:
            - 40
        activation: Tanh
        max_hidden_layers: 2
        max_mlp_nodes: 300
        output_vanish: true
`;

const OLDER = `---
INIT_HP:
    ALGO: Rainbow DQN
    ENV_NAME: Acrobot-v1
    CHANNELS_LAST: false
    NUM_ENVS: 2
    LR: 2e-4
    N_STEP: 5
    PER: true
    ALPHA: 0.7
    V_MIN: -90.
    MEMORY_SIZE: 3_000
    MAX_STEPS: 1_200_000
    EVAL_STEPS:
    POP_SIZE: 3
    TOURN_SIZE: 3
    CUDAGRAPHS: false
MUTATION_PARAMS:
    NO_MUT: 0.3
    ACT_MUT: 0.1
    MUT_SD: 0.05
    RAND_SEED: 9
    RL_HP_SELECTION: [lr]
    MIN_LR: 1.0e-5
    MAX_LR: 1.0e-3
    MIN_BATCH_SIZE: 8
    MAX_BATCH_SIZE: 64
NET_CONFIG:${NETWORK}`;

const MANIFEST = `
algorithm: { name: Rainbow DQN, lr: 2e-4, v_min: -90. }
environment: { name: Acrobot-v1, num_envs: 2 }
replay_buffer:
    max_size: 3_000
    per_buffer: true
    per_buffer_args: { alpha: 0.7 }
    n_step_buffer: true
    n_step_buffer_args: { n_step: 5 }
training: { max_steps: 1_200_000, population_size: 3 }
tournament_selection: { strategy: tournament, tournament_size: 3 }
mutation:
    probabilities: { no_mut: 0.3, act_mut: 0.1 }
    rl_hp_selection:
        lr: { min: 1.0e-5, max: 1.0e-3 }
    mutation_sd: 0.05
    rand_seed: 9
network:${NETWORK}`;

const older = (hp, mutation = {}) => JSON.stringify({ INIT_HP: hp, MUTATION_PARAMS: { RAND_SEED: 1, ...mutation } });

describe("AgileRL's files", () => {
  it('mean the same in both forms, and one warning lists the keys that have no effect', async () => {
    const warnings = captureWarnings();
    const config = await resolved(OLDER);
    expect(warnings).toHaveLength(1);
    expect(warnings[0].match(/[\w.]+ \(line \d+\)/g).sort()).toEqual([
      'INIT_HP.CUDAGRAPHS (line 17)',
      'MUTATION_PARAMS.MAX_BATCH_SIZE (line 27)',
      'MUTATION_PARAMS.MIN_BATCH_SIZE (line 26)',
      'NET_CONFIG.head_config.output_vanish (line 40)',
    ]);
    expect(config).toMatchObject({
      algorithm: { name: 'RainbowDQN', lr: 2e-4, n_step: 5, v_min: -90 },
      training: { max_steps: 1_200_000, pop_size: 3, seed: 9 },
      selection_strategy: { tournament_size: 3 },
      mutation: { probabilities: { no_mut: 0.3, act_mut: 0.1 }, mutation_sd: 0.05 },
      replay_buffer: { max_size: 3000, per_buffer: true, alpha: 0.7 },
      network: { hidden: [48, 24, 40], activation: 'tanh', min_width: 24, max_width: 300, max_layers: 4 },
    });
    expect(config.mutation.rl_hp_selection).toEqual({ lr: { min: 1e-5, max: 1e-3 } });
    expect(await resolved(MANIFEST)).toEqual(config);
  });

  it('take arguments in either form', async () => {
    captureWarnings();
    const config = await resolved(OLDER, ['INIT_HP.POP_SIZE=5', 'training.max_steps=10', 'NET_CONFIG.latent_dim=64']);
    expect(config).toMatchObject({ training: { pop_size: 5, max_steps: 10 }, network: { hidden: [48, 64, 40] } });
  });

  it.each([
    [OLDER, 'CUDAGRAPHS', 'CUDAGRAPH', /line 17: unknown key 'INIT_HP.CUDAGRAPH'/],
    [OLDER, 'POP_SIZE', 'POP_SIZ', /line 15: unknown key 'INIT_HP.POP_SIZ'. Did you mean "POP_SIZE"/],
    [OLDER, 'NO_MUT', 'NO_MUTT', /line 19: unknown key 'MUTATION_PARAMS.NO_MUTT'. Did you mean "NO_MUT"/],
    [OLDER, 'MIN_BATCH_SIZE', 'MIN_BACH_SIZE', /line 26: unknown key 'MUTATION_PARAMS.MIN_BACH_SIZE'/],
    [OLDER, 'output_vanish', 'output_vanis', /line 40: unknown key .* Did you mean "output_vanish"/],
    [OLDER, 'Rainbow DQN', 'NeuralUCB', /line 3: INIT_HP.ALGO is 'NeuralUCB', which Finch does not have/],
    [MANIFEST, 'num_envs: 2', 'wrappers: [a.B]', /line 3: environment.wrappers is not supported/],
  ])('are refused for a key that is unknown or cannot be honoured (%#)', (text, from, to, message) =>
    expect(resolved(text.replace(from, to))).rejects.toThrow(message),
  );

  it('give one range to both learning rates, and widen a range that excludes the start', async () => {
    const warnings = captureWarnings();
    const hp = {
      ALGO: 'MATD3',
      ENV_NAME: 'mpe2.simple_speaker_listener_v4',
      LR_ACTOR: 1e-4,
      LEARN_STEP: 16,
      O_U_NOISE: true,
    };
    const { algorithm, mutation } = await resolved(
      older(hp, { MIN_LR: 1e-5, MAX_LR: 5e-4, MIN_LEARN_STEP: 20, MAX_LEARN_STEP: 99 }),
    );
    const rate = { min: 1e-5, max: 5e-4 };
    expect(mutation.rl_hp_selection).toEqual({ lr_actor: rate, lr_critic: rate, learn_step: { min: 16, max: 99 } });
    expect(algorithm).toMatchObject({ lr_actor: 1e-4, lr_critic: 5e-4, ou_noise: true });
    expect(warnings).toEqual([expect.stringContaining('learn_step starts at 16, outside its range of 20 to 99')]);
  });

  it('turn an image encoder into a CNN without padding', async () => {
    const encoder = '{ channel_size: [8, 16], kernel_size: [3, 2], stride_size: [2, 1] }';
    const text = `algorithm: PPO\nenvironment: PixelCatch-v0\nnetwork: { latent_dim: 20, encoder_config: ${encoder} }`;
    const cnn = { channels: [8, 16], kernels: [3, 2], strides: [2, 1], padding: 'valid' };
    expect((await resolved(text)).network).toMatchObject({ hidden: [20], activation: 'relu', cnn });
  });

  it("name a language model's settings in their own way", async () => {
    const warnings = captureWarnings();
    const hp = {
      ALGO: 'GSPO',
      BATCH_SIZE: 3,
      MAX_OUTPUT_TOKENS: 9,
      MAX_MODEL_LEN: 99,
      ADV_NORM: 'mean_only',
      USE_VLLM: true,
    };
    const config = await resolved(older({ ...hp, LORA: { r: 2, lora_alpha: 6, target_modules: ['q_proj'] } }));
    expect(config).toMatchObject({
      algorithm: {
        name: 'GRPO',
        objective: 'gspo',
        average: 'sequence',
        scale_rewards: false,
        max_new_tokens: 9,
        mini_batch_size: Infinity,
      },
      environment: { batch_size: 3 },
      network: { max_context_length: 99, lora: { rank: 2, alpha: 6, target_modules: ['q_proj'] } },
    });
    expect(warnings.join('\n')).toMatch(/USE_VLLM.*\n.*names no model.*\n.*names no data/);
  });

  it("put a prompt template's messages in order, and refuse what only Python can load", async () => {
    const text = `algorithm: GRPO
network: { pretrained_model_name_or_path: a/b }
environment:
  dataset: rows.csv
  columns: { Problem: question }
  reward: exact
  prompt_template: { assistant_10: "So:", system_0: Be brief., user_2: "{question}" }`;
    const files = { 'rows.csv': 'Problem,answer\n1+1,2\n2+2,4\n' };
    const { environment } = await resolved(text, [], files);
    expect(environment.conversation_template.map(({ role }) => role)).toEqual(['system', 'user', 'assistant']);
    await expect(resolved(text, ['environment.rubric_file_path=a.py'], files)).rejects.toThrow('is Python');
    await serveDataset(files);
    expect((await resolved(text, ['environment.hf_dataset_id=me/rows'], files)).environment.dataset).toBe('me/rows');
  });
});
