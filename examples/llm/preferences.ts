// DPO on a JSON file of instructions with a polite and an impolite answer. Usage: preferences.ts FILE
import {
  createPopulation,
  Dataset,
  DPO,
  evaluateLlm,
  finetuneLlmPreference,
  loadModel,
  Mutations,
  PreferenceGym,
} from 'finch-rl';

const [path] = process.argv.slice(2);
if (!path) throw new Error('Give the path of a file with the columns instruction, input, chosen and rejected.');
const pairs = (await Dataset.load(path))
  .filter((row) => row.chosen !== row.rejected)
  .map((row) => ({ ...row, prompt: `${row.instruction}\n${row.input}`.trim() }));
const { train: rest, test } = pairs.split({ test: 200 });
const { train, test: validation } = rest.split({ test: 64 });

const model = await loadModel('HuggingFaceTB/SmolLM2-135M-Instruct');
const { elite } = await finetuneLlmPreference({
  pop: createPopulation(DPO, { model, size: 2, seed: 1 }),
  env: new PreferenceGym({ trainDataset: train, testDataset: validation, batchSize: 8 }),
  maxSteps: 20,
  mutation: new Mutations(),
  elitePath: 'runs/preferences-elite',
});

const { fitness } = await evaluateLlm(elite, new PreferenceGym({ trainDataset: train, testDataset: test }));
console.log(`accuracy on ${test.length} unseen pairs: ${fitness.toFixed(3)}`);
