// SFT teaches a model its tool's format. GRPO then trains the unchanged agent of agent.ts on word problems.
// Usage: train.ts [SEED]. Afterwards, serve the result and run score.ts.
import { AgentTrainer, createPopulation, finetuneLlmSft, loadModel, type RolloutModel, SFT, SftGym } from 'finch-rl';
import OpenAI from 'openai';
import { solve } from './agent.js';
import { demonstrations, wordProblems } from './problems.js';

const seed = Number(process.argv[2] ?? 1);
const model = await loadModel('HuggingFaceTB/SmolLM2-135M-Instruct');

const { elite: warm } = await finetuneLlmSft({
  pop: createPopulation(SFT, { model, size: 1, seed, hp: { lr: 1e-3 }, lora: { targetModules: 'all-linear' } }),
  env: new SftGym({ trainDataset: demonstrations(240, 1), testDataset: demonstrations(8, 2), batchSize: 4 }),
  maxSteps: 60,
  evoSteps: 30,
  elitePath: 'runs/tool-agent/sft',
});

class Solver {
  async run({ question, answer }: { question: string; answer: string }, _uid: string, { fetch }: RolloutModel) {
    return (await solve(new OpenAI({ fetch, apiKey: 'unused' }), question)) === answer;
  }
}

const trainer = new AgentTrainer({
  workflowClass: Solver,
  trainDataset: wordProblems(400, 3),
  valDataset: wordProblems(32, 4),
  config: {
    seed,
    model: { name: model.name, adapter: 'runs/tool-agent/sft' },
    algorithm: { lr: 2e-4, groupSize: 8, maxNewTokens: 48 },
    data: { trainBatchSize: 8 },
    population: { size: 1 },
    evolution: { enabled: false },
    training: { maxSteps: 30 },
    elitePath: 'runs/tool-agent/elite',
  },
});
const { elite } = await trainer.train();

for (const [name, agent] of Object.entries({ SFT: warm, GRPO: elite })) {
  const { fitness } = await trainer.evaluate({ agent, dataset: wordProblems(200, 5) });
  console.log(`success on 200 held-out problems after ${name}: ${fitness.toFixed(3)}`);
}
