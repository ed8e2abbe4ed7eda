// How time and memory grow with 10 and 100 times the members, steps or buffer: `npm run bench:scaling`.
// Each figure is the median of three fresh processes, which train on 2 workers and checkpoint every generation.
import { describeMachine } from './machine.js';
import { formatNumber, markdownTable, summarize } from './report.js';
import { takeSamples } from './sampler.js';

const ROUNDS = 3;
/** Start-up is most of a base run, so only the second factor can show growth that is faster than the work. */
const FACTORS = [10, 100];
const UNITS = { members: 'members', steps: 'steps a member', capacity: 'transitions' };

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
const lines = CASES.map(([name, dimension]) => {
  const size = BASES[name][dimension];
  const costs = [bases[name], ...FACTORS.map((factor) => measure({ ...BASES[name], [dimension]: factor * size }))];
  const [seconds, megabytes] = [0, 1].map((i) => costs.map((cost) => formatNumber(cost[i])).join(', '));
  console.error(`${name}, ${dimension}: ${seconds} s`);
  const last = (costs[2][0] / costs[1][0]).toFixed(1);
  return [`${name}, from ${formatNumber(size)} ${UNITS[dimension]}`, seconds, `${last}×`, megabytes];
});
console.log(markdownTable(['On CartPole', 'Seconds at 1, 10 and 100 times', 'From 10 to 100', 'Peak MB'], lines));
console.log(`\n${machine.cpu}, ${machine.cores} cores, ${machine.system}.`);
