// A population of agents learns to find one of three numbers in two guesses. Without using the hint, "higher" or
// "lower", it can win only two games in three.
// Any key=value arguments override the config.
import { AgentTrainer, Dataset, GuessNumberEnv } from 'finch-rl';

const ranges = new Dataset(Array.from({ length: 97 }, (_, i) => ({ low: i + 1, high: i + 3 })));
const games = (part: typeof ranges) =>
  [...part].flatMap((range) => [0, 1, 2].map((i) => ({ ...range, secret: range.low + i })));
// No range is in two of the splits. The unseen ranges are used only for the scores printed here.
const { train: rest, test: unseen } = ranges.split({ test: 30 });
const { train, test: validation } = rest.split({ test: 10 });

const trainer = new AgentTrainer({
  envClass: GuessNumberEnv,
  envArgs: { guesses: 2 },
  agentArgs: { systemPrompt: 'Play the game.', prefill: 'My guess:' },
  trainDataset: games(train),
  valDataset: games(validation),
  config: [
    'model.name=HuggingFaceTB/SmolLM2-135M-Instruct',
    'algorithm.max_new_tokens=4',
    'algorithm.lr=5e-4',
    // Without this KL penalty, the agent can stop exploring before it learns to use the hint.
    'algorithm.beta=0.04',
    'data.train_batch_size=6',
    'training.max_steps=200',
    'training.target=0.9',
    'elite_path=runs/guess-number-elite',
    'seed=1',
    ...process.argv.slice(2),
  ],
});

const before = await trainer.evaluate({ dataset: games(unseen) });
const { elite } = await trainer.train();
const after = await trainer.evaluate({ agent: elite, dataset: games(unseen) });

console.log(
  `success on ${after.rollouts.length} unseen games: ${before.fitness.toFixed(3)} before, ${after.fitness.toFixed(3)} after`,
);
for (const [name, { rollouts }] of Object.entries({ before, after })) {
  for (const { task, trajectories } of rollouts.slice(0, 5))
    console.log(
      name,
      task,
      trajectories[0].steps.map(({ text, observation }) => `${JSON.stringify(text)} ${observation}`).join(' '),
    );
}
