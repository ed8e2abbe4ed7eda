// Three runs, too short to learn much: an agent with a calculator, FrozenLake in text, and a workflow that trains a solver and a judge.
// Usage: agents.ts tools|frozen-lake|solver-judge [key=value …]
import { AgentTrainer, FrozenLakeEnv, makeTask, type RolloutModel, ToolAgent, ToolEnv } from 'finch-rl';

const { rewardFn, ...sums } = makeTask('arithmetic', { difficulty: 2 });

/** A model this small answers briefly only if the prompt already starts its answer. */
const ask = (question: string, start: string) => [
  { role: 'user', content: question },
  { role: 'assistant', content: start },
];

class SolverJudge {
  async run(task: { question: string; answer: string }, _uid: string, model: RolloutModel) {
    const solution = await model.generate(ask(task.question, 'The answer is'), { maxNewTokens: 5 });
    const solved = rewardFn(solution.text, task.answer, task.question, task) === 1;
    const claim = `${task.question}\nAnswer:${solution.text}\nIs that right?`;
    const verdict = await model.generate(ask(claim, 'Yes or no? I say'), { maxNewTokens: 2 });
    const judged = (solved ? /\byes/i : /\bno/i).test(verdict.text);
    const trajectories = [
      { name: 'solver', steps: [{ output: solution, reward: Number(solved) }] },
      { name: 'judge', steps: [{ output: verdict, reward: Number(judged) }] },
    ];
    return { trajectories, isCorrect: solved && judged };
  }
}

const lakes = (first: number) => Array.from({ length: 100 }, (_, i) => ({ seed: first + i, size: 3 }));
const data = { trainDataset: sums.trainDataset, valDataset: sums.testDataset };
const SETUPS = {
  tools: { ...data, agentClass: ToolAgent, envClass: ToolEnv, envArgs: { rewardFn } },
  'frozen-lake': {
    trainDataset: lakes(0),
    valDataset: lakes(100),
    envClass: FrozenLakeEnv,
    agentArgs: { prefill: 'I go' },
  },
  'solver-judge': { ...data, workflowClass: SolverJudge },
};

const [name, ...overrides] = process.argv.slice(2);
if (!Object.hasOwn(SETUPS, name)) throw new Error(`Name one of ${Object.keys(SETUPS).join(', ')}.`);
const trainer = new AgentTrainer({
  ...SETUPS[name as keyof typeof SETUPS],
  config: [
    `algorithm.max_new_tokens=${name === 'frozen-lake' ? 2 : 32}`,
    'rollout.max_turns=8',
    'data.train_batch_size=2',
    'training.max_steps=2',
    'validation.rows=8',
    `tracking.trajectories=runs/${name}.jsonl`,
    ...overrides,
  ],
});
const { eliteFitness } = await trainer.train();
console.log(`mean validation reward ${eliteFitness.toFixed(3)}; the rollouts are in runs/${name}.jsonl`);
