// Estimates the share of the processor's peak arithmetic that a benchmark row uses. Only the matrix products that
// learning and acting need are counted: a forward pass costs two operations for each weight, and a backward pass twice
// that.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Row } from './rows.js';
import * as settings from './settings.js';

/** One core's peak, in GFLOP/s. Undefined without a C compiler. */
export function measurePeak(): number | undefined {
  const folder = mkdtempSync(join(tmpdir(), 'finch-peak-'));
  const [source, program] = [fileURLToPath(new URL('peak.c', import.meta.url)), join(folder, 'peak')];
  try {
    execFileSync(process.env.CC ?? 'cc', ['-O2', '-march=native', '-ffp-contract=fast', source, '-o', program]);
    return Number(execFileSync(program, { encoding: 'utf8' }));
  } catch {
    return undefined;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** The operations in a forward pass of one input through dense layers. */
function dense(inputs: number, hidden: number[], outputs: number): number {
  const sizes = [inputs, ...hidden, outputs];
  return sizes.slice(1).reduce((total, size, i) => total + 2 * sizes[i] * size, 0);
}

function ppo(inputs: number, actions: number): number {
  const { hidden, hp } = settings.PPO_SETTINGS;
  return (dense(inputs, hidden, actions) + dense(inputs, hidden, 1)) * (1 + 3 * hp.updateEpochs);
}

function dqn({ hidden, hp } = settings.DQN_SETTINGS): number {
  return dense(4, hidden, 2) * (1 + (4 * hp.batchSize) / hp.learnStep);
}

/** `passes` counts forward passes of the actor and of a critic for each row of a batch. */
function pendulum({ hidden, hp }: typeof settings.SAC_SETTINGS, outputs: number, passes: [number, number]): number {
  return hp.batchSize * (passes[0] * dense(3, hidden, outputs) + passes[1] * dense(4, hidden, 1));
}

function maddpg({ hidden, hp } = settings.MADDPG_SETTINGS): number {
  const actors = dense(3, hidden, 3) + dense(11, hidden, 5);
  return actors + (hp.batchSize / hp.learnStep) * (4 * actors + 2 * 6 * dense(22, hidden, 1));
}

const FIRST_CONVOLUTION = 2 * 20 * 20 * 32 * 256;
const NATURE_DQN_FORWARD = FIRST_CONVOLUTION + 2 * (9 * 9 * 64 * 512 + 7 * 7 * 64 * 576) + dense(3136, [512], 6);

/**
 * The operations in a forward pass of one token of SmolLM2-135M. Its weights are frozen, so a backward pass costs no
 * more. Prompts are left out.
 */
const TOKEN_FORWARD = 2 * 134.5e6;
const { GRPO_SETTINGS: grpo, ROLLOUT_SETTINGS: rollouts } = settings;

/** Operations for what each row's unit counts: a step, a token, or the whole work. */
const OPERATIONS: Record<string, number> = {
  'mlp-64': 3 * 64 * dense(4, [64, 64], 2),
  'mlp-256': 3 * 256 * dense(4, [64, 64], 2),
  'nature-dqn': 32 * (4 * NATURE_DQN_FORWARD - FIRST_CONVOLUTION),
  ppo: ppo(4, 2),
  'lunar-lander-1': ppo(8, 4),
  'lunar-lander-2': ppo(8, 4),
  population: ppo(4, 2),
  workers: ppo(4, 2),
  cores: ppo(4, 2),
  dqn: dqn(),
  'dqn-population': dqn(),
  td3: pendulum(settings.TD3_SETTINGS, 1, [2.5, 9]),
  sac: pendulum(settings.SAC_SETTINGS, 2, [4, 12]),
  'sac-small': pendulum(settings.SMALL_SAC_SETTINGS, 2, [4, 12]),
  maddpg: maddpg(),
  // Four passes for each token: sampling, the reference model, forward and backward.
  grpo: 4 * TOKEN_FORWARD * grpo.batchSize * grpo.hp.groupSize * grpo.hp.maxNewTokens,
  // Three passes for each token (reference, forward and backward), for two answers of about 30 tokens.
  dpo: 3 * TOKEN_FORWARD * settings.DPO_SETTINGS.batchSize * 60,
  decode: TOKEN_FORWARD,
  rollouts: TOKEN_FORWARD * rollouts.rollouts * rollouts.turns * rollouts.newTokens,
};

const SECONDS: Partial<Record<Row['unit'], number>> = { µs: 1e-6, ms: 1e-3, s: 1 };

/** Converts one of Finch's results to GFLOP/s on each of the row's cores. */
export function gflopsPerCore({ id, unit, cores }: Row, value: number): number {
  if (unit === 'GFLOP/s') return value / cores;
  const seconds = SECONDS[unit];
  return (OPERATIONS[id] * (seconds ? 1 / (value * seconds) : value)) / 1e9 / cores;
}
