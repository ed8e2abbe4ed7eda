import {
  AgentTrainer,
  createPopulation,
  DPO,
  finetuneLlmPreference,
  finetuneLlmReasoning,
  GRPO,
  GuessNumberEnv,
  loadModel,
  PreferenceGym,
  ReasoningGym,
} from 'finch-rl';
import type { DECODE_SETTINGS, DPO_SETTINGS, GRPO_SETTINGS, ROLLOUT_SETTINGS } from '../settings.js';
import type { SoloRun } from './training.js';

/** Trains for two generations of `steps` steps each, and times the second. */
async function secondsPerStep(steps: number, train: (options: object) => Promise<unknown>): Promise<number> {
  const ends: number[] = [];
  const onGeneration = () => void ends.push(performance.now());
  await train({ maxSteps: 2 * steps, evoSteps: steps, evalRows: 1, verbose: false, onGeneration });
  return (ends[1] - ends[0]) / 1000 / steps;
}

/** Seconds for one iteration. */
export async function grpo(settings: typeof GRPO_SETTINGS & SoloRun): Promise<number> {
  const { lora, hp, batchSize, steps, seed } = settings;
  const pop = createPopulation(GRPO, { model: await loadModel(settings.model), size: 1, seed, lora, hp });
  const [heldOut, ...trainDataset] = settings.questions.map((question) => ({ question, answer: '' }));
  const rewardFn = (completion: string) => completion.length / 100;
  const env = new ReasoningGym({ trainDataset, testDataset: [heldOut], batchSize, rewardFn });
  return secondsPerStep(steps, (options) => finetuneLlmReasoning({ pop, env, device: settings.device, ...options }));
}

/** Seconds for one step. */
export async function dpo(settings: typeof DPO_SETTINGS & SoloRun): Promise<number> {
  const { lora, hp, batchSize, steps, seed } = settings;
  const pop = createPopulation(DPO, { model: await loadModel(settings.model), size: 1, seed, lora, hp });
  const [heldOut, ...trainDataset] = settings.pairs;
  const env = new PreferenceGym({ trainDataset, testDataset: [heldOut], batchSize });
  return secondsPerStep(steps, (options) => finetuneLlmPreference({ pop, env, device: settings.device, ...options }));
}

/** New tokens per second, from text to text. */
export async function decode(settings: typeof DECODE_SETTINGS & SoloRun): Promise<number> {
  const { lora, questions, batchSize, newTokens, steps, seed } = settings;
  const [agent] = createPopulation(GRPO, { model: await loadModel(settings.model), size: 1, seed, lora });
  const generate = (batch: number) =>
    agent.generate(questions.slice(batch * batchSize, (batch + 1) * batchSize), {
      maxNewTokens: newTokens,
      minNewTokens: newTokens,
      device: settings.device,
    });
  await generate(0);
  const start = performance.now();
  for (let batch = 1; batch <= steps; batch++) await generate(batch);
  return (steps * batchSize * newTokens) / ((performance.now() - start) / 1000);
}

/** Seconds for all the rollouts, of a game that no guess can end early. */
export async function rollouts(settings: typeof ROLLOUT_SETTINGS & SoloRun & { concurrency: number }): Promise<number> {
  const { model, lora, turns, newTokens, concurrency, seed } = settings;
  const games = (first: number) =>
    Array.from({ length: settings.rollouts }, (_, i) => ({ low: first + 50 * i, high: 1e6, secret: 987_654 }));
  const trainer = new AgentTrainer({
    envClass: GuessNumberEnv,
    envArgs: { guesses: turns },
    trainDataset: games(0),
    config: {
      model: { name: model, lora },
      algorithm: { maxNewTokens: newTokens, minNewTokens: newTokens },
      rollout: { concurrency },
      seed,
    },
  });
  await trainer.evaluate({ dataset: games(1001) });
  const start = performance.now();
  const { metrics } = await trainer.evaluate({ dataset: games(103) });
  if (metrics['val.length'] !== turns * newTokens) throw new Error(`Rollouts had ${metrics['val.length']} tokens`);
  return (performance.now() - start) / 1000;
}
