// How time and memory grow with ten times the members, steps or buffer: `npm run bench:scaling`.
// Each figure is the median of three fresh processes, which train on 2 workers and checkpoint every generation.
import { describeMachine } from './machine.js';
import { formatNumber, markdownTable, summarize } from './report.js';
import { takeSamples } from './sampler.js';

const ROUNDS = 3;

const BASES = {
  PPO: { algorithm: 'PPO', members: 4, steps: 50_000, capacity: 0 },
  DQN: { algorithm: 'DQN', members: 4, steps: 30_000, capacity: 100_000 },
};

const CASES = [
  ['PPO', 'members'],
  ['PPO', 'steps'],
  ['DQN', 'members'],
  ['DQN', 'steps'],
  ['DQN', 'capacity'],
] as const;

const machine = describeMachine();

function measure(settings: object): number[] {
  const side = { label: 'Finch', runtime: 'node', module: 'scaling', call: 'cost', settings } as const;
  const rounds = Array.from({ length: ROUNDS }, (_, i) =>
    takeSamples(side, { cores: 2, seed: i + 1, pinnable: machine.pinnable }),
  );
  return rounds[0].map((_, i) => summarize(rounds.map((round) => round[i])).median);
}

const bases = { PPO: measure(BASES.PPO), DQN: measure(BASES.DQN) };
const lines = CASES.map(([name, grown]) => {
  const size = BASES[name][grown];
  const costs = measure({ ...BASES[name], [grown]: 10 * size }).map((cost, i) => {
    const base = bases[name][i];
    return `${formatNumber(base)} to ${formatNumber(cost)}, ${(cost / base).toFixed(1)}×`;
  });
  return [`${name}, ${grown} from ${formatNumber(size)} to ${formatNumber(10 * size)}`, ...costs];
});
console.log(markdownTable(['On CartPole', 'Seconds', 'Peak MB'], lines));
console.log(`\n${machine.cpu}, ${machine.cores} cores, ${machine.system}.`);
