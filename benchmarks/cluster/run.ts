// Measures what a cluster costs. Usage: npx tsx benchmarks/cluster/run.ts [time] [wide] [bytes] [sizes]
import * as finch from 'finch-rl';
import { pack } from '#src/cluster/blob.js';
import { ClusterExecutor } from '#src/cluster/executor.js';
import { describeMachine } from '../machine.js';
import { EPISODE_STEPS } from './env.mjs';
import { withCluster } from './local.js';

const MEMBERS = 64;
const fixedDurationEnv = (options = {}) => finch.makeEnv(new URL('env.mjs', import.meta.url), { options });
const kilobytes = (bytes: number): string => `${Math.round(bytes / 1000).toLocaleString('en')} kB`;

/** The seconds that jobs have spent on their threads, as their results report. */
let jobSeconds = 0;
const { run } = ClusterExecutor.prototype;
ClusterExecutor.prototype.run = async function (job) {
  const result = await run.call(this, job);
  jobSeconds += result.seconds ?? 0;
  return result;
};

/**
 * Measures coordination overhead: all the time in which a thread runs no job. The first two generations, in which the
 * threads start, are left out.
 */
async function coordination(threads: number, generations: number, sleep: boolean): Promise<void> {
  const [env, evalEnv] = await Promise.all([fixedDurationEnv({ milliseconds: 1000, sleep }), fixedDurationEnv()]);
  const pop = finch.createPopulation(finch.PPO, { env, size: MEMBERS, seed: 1, hp: { updateEpochs: 1 } });
  await withCluster(2, threads, async ({ cluster, usage }) => {
    const sample = async () => {
      const { user, system } = process.cpuUsage();
      return {
        clock: performance.now() / 1000,
        jobSeconds,
        coordinatorSeconds: (user + system) / 1e6,
        ...(await usage()),
      };
    };
    const samples: Awaited<ReturnType<typeof sample>>[] = [];
    await finch.trainOnPolicy({
      ...{ env, evalEnv, pop, cluster, evalLoop: 1, verbose: false },
      mutation: new finch.Mutations({ architecture: 0 }),
      maxSteps: (2 + generations) * EPISODE_STEPS,
      evoSteps: EPISODE_STEPS,
      onGeneration: async () => samples.push(await sample()),
    });
    const [first, last] = [samples[1], samples[samples.length - 1]];
    const perJob = (key: keyof typeof first): number => (last[key] - first[key]) / (generations * MEMBERS);
    const share = 1 - perJob('jobSeconds') / (2 * threads * perJob('clock'));
    console.log(
      `${MEMBERS} members on 2 workers of ${threads} ${sleep ? 'sleeping' : 'busy'} threads: ` +
        `${(100 * share).toFixed(1)}% coordination. A job: ${perJob('jobSeconds').toFixed(2)} s, ` +
        `${kilobytes(perJob('bytes'))} through Redis, ${(1000 * perJob('coordinatorSeconds')).toFixed(2)} ms of the coordinator's ` +
        `processor and ${(1000 * perJob('seconds')).toFixed(2)} ms of Redis's`,
    );
  });
}

/** Bytes through Redis in a generation of 4 members and 1,000 steps each, on a buffer that is full from the start. */
async function traffic(): Promise<void> {
  const env = await fixedDurationEnv();
  const random = new finch.Random(1);
  const column = (length: number) => Float32Array.from({ length }, () => random.uniform());
  await withCluster(2, 1, async ({ cluster, usage }) => {
    for (const Memory of [finch.ReplayBuffer, finch.PrioritizedReplayBuffer]) {
      for (const capacity of [10_000, 100_000, 1_000_000]) {
        const memory = new Memory({ capacity });
        memory.add({
          observations: column(8 * capacity),
          nextObservations: column(8 * capacity),
          actions: new Float32Array(capacity),
          rewards: column(capacity),
          terminated: new Uint8Array(capacity),
          truncated: new Uint8Array(capacity),
        });
        const hp = { batchSize: 64, learnStep: 4 };
        const pop = finch.createPopulation(finch.DQN, { env, size: 4, seed: 1, hp, search: false });
        const bytes = [(await usage()).bytes];
        const onGeneration = async () => bytes.push((await usage()).bytes);
        const steps = { maxSteps: 10_000, evoSteps: 1000 };
        await finch.trainOffPolicy({ env, pop, memory, cluster, ...steps, verbose: false, onGeneration });
        console.log(
          `${Memory.name} of ${capacity.toLocaleString('en')} (${kilobytes(memory.bytes)}): ` +
            `${kilobytes(bytes[1] - bytes[0])} in the first generation, then ${kilobytes((bytes[10] - bytes[3]) / 7)} each`,
        );
      }
    }
  });
}

async function sizes(): Promise<void> {
  const [discrete, continuous] = await Promise.all([fixedDurationEnv(), finch.makeEnv('Pendulum-v1')]);
  const model = await finch.loadModel('HuggingFaceTB/SmolLM2-135M-Instruct');
  const members = {
    'PPO, default network': finch.createPopulation(finch.PPO, { env: discrete, size: 1 }),
    'DQN, default network': finch.createPopulation(finch.DQN, { env: discrete, size: 1 }),
    'SAC, 256 × 256': finch.createPopulation(finch.SAC, { env: continuous, size: 1, net: { hidden: [256, 256] } }),
    'GRPO, SmolLM2-135M, default adapter': finch.createPopulation(finch.GRPO, { model, size: 1 }),
  };
  for (const [name, [member]] of Object.entries(members)) {
    const { ref, chunks } = pack(Reflect.get(member, 'state'));
    // Equal chunks count each time, since an untrained member's Adam moments are all zeros and will not stay so.
    const bytes = ref.flat().reduce((sum, hash) => sum + (chunks.get(hash)?.length ?? 0), 0);
    console.log(`A member of ${name}: ${kilobytes(bytes)}`);
  }
}

const MEASUREMENTS: Record<string, () => Promise<void>> = {
  time: () => coordination(1, 2, false),
  wide: () => coordination(MEMBERS / 2, 20, true),
  bytes: traffic,
  sizes,
};
const requested = process.argv.slice(2);
if (requested.some((name) => !Object.hasOwn(MEASUREMENTS, name)))
  throw new Error(`The parts are ${Object.keys(MEASUREMENTS).join(', ')}`);
const { cpu, cores, versions } = describeMachine();
console.log(`${cpu}, ${cores} cores, Node ${versions.Node}`);
for (const name of requested.length > 0 ? requested : Object.keys(MEASUREMENTS)) await MEASUREMENTS[name]();
