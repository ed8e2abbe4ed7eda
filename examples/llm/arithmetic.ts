// A GRPO population teaches a small chat model to give the right answer to sums, and to give it at once.
import {
  createPopulation,
  evaluateLlm,
  finetuneLlmReasoning,
  GRPO,
  loadModel,
  Mutations,
  makeTask,
  ReasoningGym,
} from 'finch-rl';

const model = await loadModel('HuggingFaceTB/SmolLM2-135M-Instruct');
const { trainDataset, testDataset, rewardFn } = makeTask('arithmetic', { trainSize: 500, testSize: 300 });
// Tournaments are decided on 64 questions. The other 236 are used only for the scores printed here.
const env = new ReasoningGym({ trainDataset, testDataset: [...testDataset].slice(0, 64), rewardFn, batchSize: 4 });
const unseen = new ReasoningGym({ trainDataset, testDataset: [...testDataset].slice(64), rewardFn });

const pop = createPopulation(GRPO, {
  model,
  size: 4,
  seed: Number(process.argv[2] ?? 1),
  hp: { groupSize: 8, maxNewTokens: 16 },
});
const before = await evaluateLlm(pop[0], unseen);
const { elite } = await finetuneLlmReasoning({
  pop,
  env,
  maxSteps: 40,
  evoSteps: 10,
  maxReward: 1,
  mutation: new Mutations(),
  elitePath: 'runs/arithmetic-elite',
});
const after = await evaluateLlm(elite, unseen);

console.log(
  `accuracy on ${after.samples.length} unseen questions: ${before.fitness.toFixed(3)} before, ${after.fitness.toFixed(3)} after`,
);
console.table(
  after.samples.slice(0, 5).map(({ row, completion }, i) => ({
    question: row.question,
    before: before.samples[i].completion,
    after: completion,
  })),
);
