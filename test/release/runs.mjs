// Short seeded runs of every kind, through the public API alone. `bits.ts` copies this program into a project that
// depends on the build under test. Each run leaves its files in runs/NAME.
import { mkdirSync, writeFileSync } from 'node:fs';
import * as finch from 'finch-rl';

const { createPopulation, makeEnv, Mutations, TournamentSelection } = finch;

/** The release's default, which is no longer the default. */
const GRACE = { grace: 2 };
const NET = { hidden: [16, 16] };
const PPO_HP = { learnStep: 64, batchSize: 32, updateEpochs: 2 };
const REPLAY_HP = { batchSize: 16, learnStep: 8 };
/** `learnStep` divides every generation here, since the release would otherwise end one with a short rollout. */
const PPO_SEARCH = { batchSize: { min: 16, max: 64 } };
const LORA = { rank: 2, targetModules: 'all-linear' };
/** The rates are high so that a few updates change what the model says, and members differ in fitness. */
const LLM_SEARCH = { lr: { min: 0.05, max: 0.5 } };

/** Every kind of mutation is likely, so that a few generations meet most of them. */
const evolution = () => ({
  tournament: new TournamentSelection({ ...GRACE, window: 2 }),
  mutation: new Mutations({
    none: 0,
    architecture: 1,
    parameters: 1,
    activation: 1,
    hyperparameters: 1,
    newLayer: 0.5,
  }),
});

const defaultEvolution = () => ({ tournament: new TournamentSelection(GRACE), mutation: new Mutations() });

/** Trains on episodes. `members` goes to `createPopulation`, and `options` to `train`. */
async function episodes(train, algorithm, envName, members, options) {
  const env = await makeEnv(envName, { numEnvs: 4 });
  const pop = createPopulation(algorithm, { env, size: 3, seed: 1, net: NET, ...members });
  return train({ env, pop, maxSteps: 384, evoSteps: 128, evalLoop: 1, evalSteps: 30, ...evolution(), ...options });
}

const ppo = (envName, members, options) =>
  episodes(finch.trainOnPolicy, finch.PPO, envName, { hp: PPO_HP, search: PPO_SEARCH, ...members }, options);

const offPolicy = (algorithm, envName, options) =>
  episodes(finch.trainOffPolicy, algorithm, envName, { hp: REPLAY_HP }, { learningDelay: 32, ...options });

/** Made-up CartPole transitions, in episodes of 20 steps. */
function transitions(size = 200) {
  const random = new finch.Random(1);
  const column = (value) => Array.from({ length: size }, (_, i) => value(i));
  return {
    observations: column(() => Array.from({ length: 4 }, () => 0.1 * random.normal())),
    actions: column(() => Number(random.normal() > 0)),
    rewards: column((i) => i % 3),
    terminated: column((i) => i % 20 === 19),
  };
}

const ROWS = Array.from({ length: 18 }, (_, i) => ({ question: `${Math.floor(i / 3)}${i % 3}`, answer: 'xyz'[i % 3] }));
const split = (rows) => ({ trainDataset: rows.slice(0, 12), testDataset: rows.slice(12), batchSize: 4 });

/** An untrained model is almost never right, so the reward is a number that varies from one completion to the next. */
const byLetters = (text, answer) =>
  [...text].reduce((sum, letter) => sum + ((letter.charCodeAt(0) * answer.charCodeAt(0)) % 17), 0) / 32;

const reasoningGym = () => new finch.ReasoningGym({ ...split(ROWS), rewardFn: byLetters });

async function finetune(train, algorithm, env, hp, options) {
  const model = await finch.loadModel('./tiny-model');
  const pop = createPopulation(algorithm, {
    model,
    size: 3,
    seed: 1,
    hp: { ...hp, lr: 0.1 },
    search: LLM_SEARCH,
    lora: LORA,
  });
  const mutation = new Mutations({ none: 0 });
  return train({
    pop,
    env,
    maxSteps: 4,
    evoSteps: 2,
    tournament: new TournamentSelection(GRACE),
    mutation,
    ...options,
  });
}

/** An episode has two or three turns, by its task, and each turn earns a reward. */
class TurnsEnv extends finch.TextEnv {
  turn = 0;

  step(text) {
    const done = ++this.turn === (this.task.answer === 'x' ? 2 : 3);
    return { observation: this.task.answer, reward: byLetters(text, this.task.answer), done };
  }
}

function agentTrainer({ runDir, loggers }) {
  const config = {
    model: { name: './tiny-model', lora: LORA },
    population: { search: LLM_SEARCH },
    algorithm: { name: 'GRPO', lr: 0.1, groupSize: 3, maxNewTokens: 3 },
    data: { trainBatchSize: 2 },
    training: { maxSteps: 4 },
    evolution: { evoSteps: 2, tournament: GRACE },
    validation: { rows: 3, samples: 2, temperature: 1, passReward: 2 },
    tracking: { verbose: false, logCsv: true, report: false, trajectories: `${runDir}/trajectories.jsonl` },
    seed: 1,
    workers: 2,
    runDir,
  };
  const { trainDataset, testDataset: valDataset } = split(ROWS);
  return new finch.AgentTrainer({ envClass: TurnsEnv, trainDataset, valDataset, config }).train({ loggers });
}

const SAMPLING = { groupSize: 4, maxNewTokens: 3 };

const RUNS = {
  ppo: (run) => ppo('Pendulum-v1', { size: 4 }, { ...run, maxSteps: 640, workers: 2 }),
  'ppo-recurrent': (run) => ppo('Recall-v0', { hp: { ...PPO_HP, recurrent: true, maxSeqLen: 8 } }, run),
  'ppo-target': (run) =>
    ppo('CartPole-v1', {}, { ...run, ...defaultEvolution(), maxSteps: 2560, evalSteps: 100, target: 60 }),
  'ppo-fitness': (run) =>
    ppo('CartPole-v1', {}, { ...run, fitness: (played) => Math.min(...played.map((episode) => episode.return)) }),
  'ppo-multi-frequency': (run) => {
    const tournament = new finch.MultiFrequencySelection({ intervals: [1, 2] });
    return ppo('CartPole-v1', { size: 8 }, { ...run, maxSteps: 320, evoSteps: 64, tournament });
  },
  'ppo-pb2': (run) =>
    ppo('CartPole-v1', { size: 4 }, { ...run, maxSteps: 320, evoSteps: 64, mutation: new finch.PB2Mutations() }),
  dqn: (run) => offPolicy(finch.DQN, 'CartPole-v1', run),
  rainbow: (run) => offPolicy(finch.RainbowDQN, 'CartPole-v1', { ...run, per: true, nStep: 3, workers: 2 }),
  sac: (run) => offPolicy(finch.SAC, 'Pendulum-v1', { ...run, memory: new finch.ReplayBuffer({ capacity: 300 }) }),
  td3: (run) => offPolicy(finch.TD3, 'Pendulum-v1', run),
  cqn: (run) => {
    const options = { ...run, dataset: transitions(), maxSteps: 30, evoSteps: 10 };
    return episodes(finch.trainOffline, finch.CQN, 'CartPole-v1', { hp: { batchSize: 16 } }, options);
  },
  ippo: (run) => {
    const members = { size: 2, hp: PPO_HP, search: PPO_SEARCH };
    return episodes(finch.trainMultiAgentOnPolicy, finch.IPPO, 'simple_spread', members, { ...run, sumScores: false });
  },
  maddpg: (run) => {
    const [members, options] = [
      { size: 2, hp: REPLAY_HP },
      { ...run, learningDelay: 32, workers: 1 },
    ];
    return episodes(finch.trainMultiAgentOffPolicy, finch.MADDPG, 'simple_speaker_listener', members, options);
  },
  grpo: (run) => {
    const options = { ...run, maxSteps: 6, evoSteps: 3, evaluationInterval: 2, workers: 1 };
    return finetune(finch.finetuneLlmReasoning, finch.GRPO, reasoningGym(), { ...SAMPLING, beta: 0.1 }, options);
  },
  'llm-ppo': (run) => finetune(finch.finetuneLlmReasoning, finch.LLMPPO, reasoningGym(), SAMPLING, run),
  dpo: (run) => {
    const rows = ROWS.map(({ question, answer }) => ({ prompt: question, chosen: answer, rejected: 'no' }));
    return finetune(finch.finetuneLlmPreference, finch.DPO, new finch.PreferenceGym(split(rows)), {}, run);
  },
  sft: (run) => {
    const rows = ROWS.map(({ question, answer }) => ({ prompt: question, response: answer }));
    return finetune(finch.finetuneLlmSft, finch.SFT, new finch.SftGym(split(rows)), {}, run);
  },
  'agent-trainer': agentTrainer,
};

/** Plain JSON would write NaN and both infinities as null. */
const writeJson = (path, data) =>
  writeFileSync(
    path,
    JSON.stringify(data, (_, value) => (typeof value === 'number' && !Number.isFinite(value) ? `${value}` : value)),
  );

for (const [name, train] of Object.entries(RUNS)) {
  const runDir = `runs/${name}`;
  const history = [];
  const loggers = [{ generation: ({ seconds: _, ...record }) => void history.push(record) }];
  try {
    const { elite, population, ...result } = await train({
      runDir,
      loggers,
      workers: 0,
      verbose: false,
      logCsv: true,
      report: false,
    });
    writeJson(`${runDir}/history.json`, history);
    writeJson(`${runDir}/result.json`, result);
    const extension = 'model' in elite ? '' : '.safetensors';
    await elite.save(`${runDir}/returned-elite${extension}`);
    mkdirSync(`${runDir}/members`);
    for (const [slot, member] of population.entries()) await member.save(`${runDir}/members/${slot}${extension}`);
  } catch (error) {
    mkdirSync(runDir, { recursive: true });
    writeFileSync(`${runDir}/error.txt`, error.stack);
  }
}
