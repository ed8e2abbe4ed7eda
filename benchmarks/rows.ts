// The rows of the speed benchmark. A new row is an entry here, a function under finch/ and a function under peers/.
import { RELEASE } from '../scripts/release-build.mjs';
import {
  DECODE_SETTINGS,
  DPO_SETTINGS,
  DQN_POPULATION_SETTINGS,
  DQN_SETTINGS,
  GRPO_SETTINGS,
  LUNAR_LANDER_SETTINGS,
  MADDPG_SETTINGS,
  POPULATION_SETTINGS,
  PPO_SETTINGS,
  RELEASE_SETTINGS,
  ROLLOUT_SETTINGS,
  SAC_SETTINGS,
  SMALL_SAC_SETTINGS,
  TD3_SETTINGS,
} from './settings.js';

/**
 * One side of a comparison: a function that takes one sample. It is called with `settings` and the round's `seed`, and
 * returns a number.
 */
export interface Side {
  label: string;
  /** A Node side's module is in finch/, and a Python side's in peers/. */
  runtime: 'node' | 'python';
  module: string;
  call: string;
  settings: object;
  /** Whether a Node side runs Python environments, which it then does in the peers' interpreter. */
  bridged?: boolean;
}

/** For each unit, whether a larger number is faster. */
export const UNITS = { µs: false, ms: false, s: false, 'GFLOP/s': true, 'steps/s': true, 'tokens/s': true };

export interface Row {
  id: string;
  work: string;
  unit: keyof typeof UNITS;
  cores: number;
  finch: Side;
  peer: Side;
}

function node(module: string, call: string, settings: object, label = 'Finch'): Side {
  return { label, runtime: 'node', module, call, settings };
}

function python(module: string, call: string, settings: object, label: string): Side {
  return { label, runtime: 'python', module, call, settings };
}

const population = (workers: number, label?: string) =>
  node('ppo', 'ppoPopulation', { ...POPULATION_SETTINGS, generations: 30, workers }, label);

/** A row whose two sides run the same program: one on this checkout, and one on the release. */
function againstRelease(name: string, work: string, call: string, settings: object, cores = 1): Row {
  return {
    id: `release-${name}`,
    work,
    unit: 's',
    cores,
    finch: node('release', call, { ...settings, released: false }),
    peer: node('release', call, { ...settings, released: true }, `Finch at ${RELEASE}`),
  };
}

export const ROWS: Row[] = [
  ...[64, 256].map(
    (batch): Row => ({
      id: `mlp-${batch}`,
      work: `One update of a 4-64-64-2 MLP, batch ${batch}`,
      unit: 'µs',
      cores: 1,
      finch: node('engine', 'mlpUpdate', { batch }),
      peer: python('jax_peer', 'mlp_update', { batch }, 'JAX, jit and scan'),
    }),
  ),
  ...['nn', 'nt', 'tn', 'tt'].map((form): Row => {
    const settings = { size: 512, transposeA: form[0] === 't', transposeB: form[1] === 't' };
    return {
      id: `matmul-${form}`,
      work: `512³ matrix product, A${settings.transposeA ? 'ᵀ' : ''}B${settings.transposeB ? 'ᵀ' : ''}`,
      unit: 'GFLOP/s',
      cores: 1,
      finch: node('engine', 'matmul', settings),
      peer: python('torch_peer', 'matmul', settings, 'PyTorch'),
    };
  }),
  {
    id: 'nature-dqn',
    work: 'One update of the Nature DQN network, batch 32',
    unit: 'ms',
    cores: 1,
    finch: node('conv', 'natureDqn', {}),
    peer: python('conv_peer', 'nature_dqn', {}, 'PyTorch'),
  },
  {
    id: 'ppo',
    work: 'PPO on CartPole',
    unit: 'steps/s',
    cores: 1,
    finch: node('ppo', 'ppo', { ...PPO_SETTINGS, steps: 800 * 1024 }),
    peer: python('sb3_peer', 'ppo', { ...PPO_SETTINGS, steps: 40 * 1024 }, 'Stable-Baselines3'),
  },
  ...[1, 2].map(
    (cores): Row => ({
      id: `lunar-lander-${cores}`,
      work: `PPO on Gymnasium's LunarLander, through the Python bridge with \`processes: ${cores}\``,
      unit: 'steps/s',
      cores,
      finch: {
        ...node('ppo', 'ppo', {
          ...LUNAR_LANDER_SETTINGS,
          env: `gymnasium:${LUNAR_LANDER_SETTINGS.env}`,
          steps: 180 * 1024,
          processes: cores,
        }),
        bridged: true,
      },
      peer: python('sb3_peer', 'ppo', { ...LUNAR_LANDER_SETTINGS, steps: 50 * 1024 }, 'Stable-Baselines3'),
    }),
  ),
  {
    id: 'population',
    work: 'An evolving PPO population of 4, with evaluation',
    unit: 'steps/s',
    cores: 2,
    finch: population(2),
    peer: python('agilerl_peer', 'ppo_population', { ...POPULATION_SETTINGS, generations: 1 }, 'AgileRL'),
  },
  {
    id: 'workers',
    work: 'That population on 2 workers',
    unit: 'steps/s',
    cores: 2,
    finch: population(2),
    peer: population(1, 'Finch on 1 worker'),
  },
  {
    id: 'sharing-workers',
    work: 'A default PPO population that shares, on Snake, on 2 workers',
    unit: 'steps/s',
    cores: 2,
    finch: node('ppo', 'sharingPopulation', { totalSteps: 400_000, workers: 2 }),
    peer: node('ppo', 'sharingPopulation', { totalSteps: 400_000, workers: 1 }, 'Finch on 1 worker'),
  },
  {
    id: 'cores',
    work: 'Control: two such populations at once, on 1 worker each',
    unit: 'steps/s',
    cores: 2,
    finch: { ...population(1), call: 'twoPopulations' },
    peer: population(1, 'Finch on 1 worker'),
  },
  {
    id: 'dqn',
    work: 'DQN on CartPole, 64×64, batch 64, an update every 4 steps',
    unit: 'steps/s',
    cores: 1,
    finch: node('off-policy', 'dqn', { ...DQN_SETTINGS, steps: 150_000 }),
    peer: python('sb3_peer', 'dqn', { ...DQN_SETTINGS, steps: 3000 }, 'Stable-Baselines3'),
  },
  {
    id: 'td3',
    work: 'TD3 on Pendulum, 256×256, batch 256, an update every step',
    unit: 'steps/s',
    cores: 1,
    finch: node('off-policy', 'td3', { ...TD3_SETTINGS, steps: 500 }),
    peer: python('sb3_peer', 'td3', { ...TD3_SETTINGS, steps: 200 }, 'Stable-Baselines3'),
  },
  {
    id: 'sac',
    work: 'SAC on Pendulum, 256×256, batch 256, an update every step',
    unit: 'steps/s',
    cores: 1,
    finch: node('off-policy', 'sac', { ...SAC_SETTINGS, steps: 350 }),
    peer: python('sb3_peer', 'sac', { ...SAC_SETTINGS, steps: 120 }, 'Stable-Baselines3'),
  },
  {
    id: 'sac-small',
    work: 'SAC on Pendulum, 64×64, batch 100, an update every step',
    unit: 'steps/s',
    cores: 1,
    finch: node('off-policy', 'sac', { ...SMALL_SAC_SETTINGS, steps: 8000 }),
    peer: python('sbx_peer', 'sac', { ...SMALL_SAC_SETTINGS, steps: 1400 }, 'SBX'),
  },
  {
    id: 'dqn-population',
    work: 'An evolving DQN population of 4, with evaluation',
    unit: 'steps/s',
    cores: 2,
    finch: node('off-policy', 'dqnPopulation', { ...DQN_POPULATION_SETTINGS, generations: 36, workers: 2 }),
    peer: python('agilerl_peer', 'dqn_population', { ...DQN_POPULATION_SETTINGS, generations: 1 }, 'AgileRL'),
  },
  {
    id: 'maddpg',
    work: 'MADDPG on speaker-listener, 64×64, batch 64, an update every 8 steps',
    unit: 'steps/s',
    cores: 1,
    finch: node('multi-agent', 'maddpg', { ...MADDPG_SETTINGS, steps: 400_000 }),
    peer: python('agilerl_peer', 'maddpg', { ...MADDPG_SETTINGS, steps: 10_000 }, 'AgileRL'),
  },
  {
    id: 'self-play',
    work: "PPO on Connect Four with a game's defaults, counting both players' moves",
    unit: 'steps/s',
    cores: 1,
    finch: node('self-play', 'selfPlay', { steps: 262_144 }, 'Finch, by self-play'),
    peer: node('self-play', 'randomOpponent', { steps: 262_144 }, 'Finch, against a random opponent'),
  },
  {
    id: 'grpo',
    work: 'A GRPO iteration on SmolLM2-135M with LoRA: 4 prompts × 8 completions of 32 tokens',
    unit: 's',
    cores: 2,
    finch: node('llm', 'grpo', { ...GRPO_SETTINGS, steps: 2 }),
    peer: python('trl_peer', 'grpo', { ...GRPO_SETTINGS, steps: 1 }, 'TRL with PEFT'),
  },
  {
    id: 'dpo',
    work: 'A DPO step on SmolLM2-135M with LoRA: 8 pairs, with the reference pass',
    unit: 's',
    cores: 2,
    finch: node('llm', 'dpo', { ...DPO_SETTINGS, steps: 2 }),
    peer: python('trl_peer', 'dpo', { ...DPO_SETTINGS, steps: 1 }, 'TRL with PEFT'),
  },
  {
    id: 'decode',
    work: 'Greedy decoding on SmolLM2-135M with LoRA: 16 prompts × 64 tokens',
    unit: 'tokens/s',
    cores: 2,
    finch: node('llm', 'decode', { ...DECODE_SETTINGS, steps: 1 }),
    peer: python('trl_peer', 'decode', { ...DECODE_SETTINGS, steps: 1 }, 'Transformers with PEFT'),
  },
  {
    id: 'serve',
    work: '16 concurrent requests to `finch serve` on SmolLM2-135M: up to 64 tokens each',
    unit: 'tokens/s',
    cores: 2,
    finch: node('serving', 'served', DECODE_SETTINGS),
    peer: node('serving', 'generated', DECODE_SETTINGS, "Finch's `generate`"),
  },
  {
    id: 'rollouts',
    work: '16 concurrent rollouts on SmolLM2-135M with LoRA: 3 turns of 16 tokens',
    unit: 's',
    cores: 2,
    finch: node('llm', 'rollouts', { ...ROLLOUT_SETTINGS, concurrency: 16 }),
    peer: node('llm', 'rollouts', { ...ROLLOUT_SETTINGS, concurrency: 1 }, 'Finch, one at a time'),
  },
  againstRelease('ppo', "RLtools' PPO workload: 307,200 steps of Pendulum", 'train', RELEASE_SETTINGS.ppo),
  againstRelease('sac', "RLtools' SAC workload: 10,000 steps of Pendulum", 'train', RELEASE_SETTINGS.sac),
  againstRelease('dqn', 'DQN on CartPole: 150,000 steps, an update every 4', 'train', RELEASE_SETTINGS.dqn),
  againstRelease('readme', "The release's README example, from a cold process", 'readme', {}, 2),
];
