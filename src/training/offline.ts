import { createHash } from 'node:crypto';
import type { Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import { type MemberState, replayStateOf } from '../agent/member/state.js';
import { PrioritizedReplayBuffer, ReplayBuffer } from '../buffers/replay.js';
import { parseOptions, z } from '../core/options.js';
import { loadTransitions } from '../data/load.js';
import type { DatasetSource, OfflineData } from '../data/types.js';
import type { EnvLike } from '../env/build-env.js';
import { type TrainingOptions, trainingSchema } from './options.js';
import { assertSuits, memorySchema, setNStep } from './replay-options.js';
import type { TrainingResult } from './run-state.js';
import { assertKind } from './start.js';
import { type Regime, train } from './train.js';

/** Step counts are gradient updates. */
export interface OfflineOptions<Hp = Hyperparameters> extends TrainingOptions<Hp> {
  /** Only scores the members. */
  env: EnvLike;
  /** Arrays, or the path of an HDF5 file or a Minari folder. */
  dataset?: DatasetSource;
  /** A dataset in the local Minari store. With `remote`, it is downloaded if it is not there. */
  minariDatasetId?: string;
  remote?: boolean;
  /** The dataset is added to it. One that is already filled needs no dataset. Default: a new one that just fits. */
  memory?: ReplayBuffer;
}

const OWNER = 'trainOffline';

const schema = trainingSchema.extend({
  dataset: z.custom<DatasetSource>().optional(),
  minariDatasetId: z.string().min(1).optional(),
  remote: z.boolean().default(false),
  memory: memorySchema.optional(),
});

function fingerprint({ observations, actions, rewards, terminated }: OfflineData): string {
  const hash = createHash('sha256');
  for (const column of [observations, actions, rewards, terminated]) {
    // In pieces, since one update takes at most 2 GB.
    for (let at = 0; at < column.length; at += 2 ** 24) hash.update(column.subarray(at, at + 2 ** 24));
  }
  return hash.digest('hex');
}

async function replayOf({
  pop,
  dataset,
  minariDatasetId,
  remote,
  memory: given,
  signal,
  resume,
}: z.output<typeof schema>): Promise<Regime['replay']> {
  if (dataset !== undefined && minariDatasetId !== undefined)
    throw new TypeError(`${OWNER}: give dataset or minariDatasetId, not both`);
  if (remote && minariDatasetId === undefined) throw new TypeError(`${OWNER}: remote needs minariDatasetId`);
  const source = minariDatasetId === undefined ? dataset : { minariDatasetId, remote };
  if (source === undefined && !given?.size)
    throw new TypeError(`${OWNER}: give dataset, minariDatasetId, or a memory that is already filled`);

  let data = source === undefined ? undefined : await loadTransitions(source, { env: pop[0], signal });
  const Memory = pop[0].algorithm.definition.prioritized ? PrioritizedReplayBuffer : ReplayBuffer;
  const memory = given ?? new Memory({ capacity: data?.size });
  if (data && resume === undefined && memory.size + data.size > memory.capacity) {
    throw new RangeError(
      `${OWNER}: the dataset has ${data.size} transitions, but memory has room for only ${memory.capacity - memory.size} more`,
    );
  }
  assertSuits(OWNER, memory, pop[0]);
  return {
    memory,
    dataset: data && fingerprint(data),
    settings: { learningDelay: 0, epsEnd: 0, epsDecay: 1 },
    prepare(state: MemberState): void {
      setNStep(OWNER, state, memory.nStep);
      replayStateOf(state).annealed = 0;
    },
    fill(resumed): void {
      if (data && !resumed) memory.add(data);
      // The buffer has its own copy, so this one need not outlive the start.
      data = undefined;
    },
  };
}

/** Trains and evolves a population of an offline algorithm, such as CQN or TD3BC, on a fixed dataset. */
export async function trainOffline<Hp>(given: OfflineOptions<Hp>): Promise<TrainingResult<Hp>> {
  const options = parseOptions(OWNER, schema, given);
  assertKind(OWNER, options.pop[0].algorithm);
  return (await train(OWNER, options, { replay: await replayOf(options) })) as TrainingResult<Hp>;
}
