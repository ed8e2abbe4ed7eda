// A short GRPO run on GSM8K's word problems. Usage: gsm8k.ts FILE [MODEL] [ITERATIONS]
import {
  createPopulation,
  Dataset,
  evaluateLlm,
  finetuneLlmReasoning,
  GRPO,
  gsm8kReward,
  loadModel,
  Mutations,
  ReasoningGym,
} from 'finch-rl';

const [path, name = 'HuggingFaceTB/SmolLM2-135M-Instruct', iterations = '2'] = process.argv.slice(2);
if (!path) throw new Error('Give the path of a GSM8K file, with the columns question and answer.');
const { train, test } = (await Dataset.load(path)).split({ test: 16 });
const env = new ReasoningGym({
  trainDataset: train,
  testDataset: test,
  batchSize: 4,
  rewardFn: gsm8kReward,
  conversationTemplate: [{ role: 'user', content: '{question}\nReason briefly, and end with the number.' }],
});

const pop = createPopulation(GRPO, {
  model: await loadModel(name),
  size: 2,
  seed: 1,
  hp: { maxNewTokens: 128, temperature: 0.7 },
});
const { elite } = await finetuneLlmReasoning({
  pop,
  env,
  maxSteps: Number(iterations),
  maxReward: 1,
  mutation: new Mutations(),
});

const { fitness, samples } = await evaluateLlm(elite, env);
console.log(`${samples[0].row.question}\n${samples[0].completion}\n`);
console.log(`accuracy on ${samples.length} held-out problems: ${fitness.toFixed(3)}`);
