import { createPopulation, DQN, makeEnv, ReplayBuffer, SAC, TD3, trainOffPolicy } from 'finch-rl';
import type { DQN_POPULATION_SETTINGS, DQN_SETTINGS, SAC_SETTINGS, TD3_SETTINGS } from '../settings.js';
import {
  evolutionOptions,
  type PopulationRun,
  type SoloRun,
  soloOptions,
  stepsPerSecond,
  UNNORMALIZED,
} from './training.js';

interface Settings<Hp> {
  env: string;
  numEnvs: number;
  hidden: number[];
  capacity: number;
  learningDelay: number;
  epsilon?: number;
  hp: Hp;
  seed: number;
}

type TrainingOptions = Parameters<typeof trainOffPolicy>[0];

/** Switches off what the peers do not do. Gradients are clipped only where the settings give a `maxGradNorm`. */
const PEER_EQUIVALENT_HP = { ...UNNORMALIZED, nStep: 1, randomHold: 1, maxGradNorm: Infinity };

export async function dqn(settings: typeof DQN_SETTINGS & SoloRun): Promise<number> {
  const options = await agentOptions(settings);
  return solo(settings, options.env, createPopulation(DQN, options));
}

export async function td3(settings: typeof TD3_SETTINGS & SoloRun): Promise<number> {
  const options = await agentOptions(settings);
  return solo(settings, options.env, createPopulation(TD3, options));
}

export async function sac(settings: typeof SAC_SETTINGS & SoloRun): Promise<number> {
  const options = await agentOptions(settings);
  return solo(settings, options.env, createPopulation(SAC, options));
}

/** Training steps per second over all members, with worker start-up, evaluation and evolution in the time. */
export async function dqnPopulation(settings: typeof DQN_POPULATION_SETTINGS & PopulationRun): Promise<number> {
  const { size, search, netLimits } = settings;
  const { env, seed, hp, net } = await agentOptions(settings);
  const sampled = createPopulation(DQN, { env, size, seed, hp, net: { ...net, ...netLimits }, search });
  const pop = sampled.map((member) => member.clone({ hp }));
  return train(settings, { env, pop, ...evolutionOptions(settings) });
}

async function agentOptions<Hp extends object>({ env, numEnvs, hidden, hp, seed }: Settings<Hp>) {
  return {
    env: await makeEnv(env, { numEnvs }),
    size: 1,
    seed,
    hp: { ...PEER_EQUIVALENT_HP, ...hp },
    net: { hidden, activation: 'relu' as const },
    search: false as const,
  };
}

/** Steps per second of one agent, over `steps` after the learning delay. The time includes its final evaluation. */
function solo(
  settings: Settings<object> & SoloRun,
  env: TrainingOptions['env'],
  pop: TrainingOptions['pop'],
): Promise<number> {
  return train(settings, {
    env,
    pop,
    evalLoop: 1,
    device: settings.device,
    ...soloOptions(settings.learningDelay + settings.steps),
  });
}

function train({ capacity, learningDelay, epsilon }: Settings<object>, options: TrainingOptions): Promise<number> {
  const memory = new ReplayBuffer({ capacity });
  const exploration = epsilon === undefined ? {} : { epsStart: epsilon, epsEnd: epsilon };
  return stepsPerSecond(() => trainOffPolicy({ ...options, ...exploration, memory, learningDelay }), learningDelay);
}
