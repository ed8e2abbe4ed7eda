// The environments behind makeEnv's 'gymnasium:' and 'pettingzoo:' ids. Each object is a proxy for one in Python.
import { confinementOfThread } from '../../src/cluster/confinement.js';
import { count, parseOptions, z } from '../../src/core/options.js';
import type { Env, Frame, Info, ParallelEnv, ParallelStepResult, StepResult } from '../../src/env/env.js';
import { type SpaceData, spaceFromData } from '../../src/env/space-data.js';
import { Method, PythonChild } from './child.js';

const schema = z.strictObject({
  id: z.string().min(1),
  /** The keyword arguments of the Python environment's constructor. */
  options: z.record(z.string(), z.unknown()).nullish(),
  maxEpisodeSteps: count.optional(),
});

type BridgeSettings = z.input<typeof schema>;
type Spaces = Record<'observationSpace' | 'actionSpace', SpaceData>;
/** Python's answer to a step. Its answer to a reset has only the first two fields. */
type StepTuple = [observation: unknown, info: Info | null, reward: number, terminated: boolean, truncated: boolean];

/** How long `close` waits: if a call is pending, as a stopped run may leave one stuck; and otherwise. */
const [ABANDONED_SECONDS, CLOSE_SECONDS] = [2, 30];
const CLOSED = 'the Python environment is closed';

interface RemoteEnv<Result> {
  reset(options?: { seed?: number }): Promise<Result>;
  step(action: unknown): Promise<Result>;
  close(): Promise<void>;
}

/** The values of `render_mode` with which Python's `render()` returns a frame. */
const FRAME_MODES: unknown[] = ['rgb_array', 'ansi'];

/** On a cluster's worker, the request fields that make Python check where a module lies before it imports it. */
function moduleCheckOf(module: string | undefined): object {
  const confinement = confinementOfThread();
  if (!confinement || module === undefined) return {};
  return { check: { name: module, root: confinement.root, packages: confinement.pythonPackages } };
}

/** Opens an environment. `spacesOf` reads Python's description of it, and `read` its answers to reset and step. */
async function open<Description, Fields, Answer, Result>(
  request: { options: Record<string, unknown>; [field: string]: unknown },
  spacesOf: (description: Description) => Fields,
  read: (answer: Answer) => Result,
): Promise<Fields & RemoteEnv<Result>> {
  const child = PythonChild.get();
  const [objectId, description] = await child.open<Description>(request);
  let waiting = 0;
  let closed: Promise<void> | undefined;
  const call = async <T>(method: number, argument: unknown): Promise<T> => {
    if (closed) throw new Error(CLOSED);
    waiting++;
    try {
      return await child.call<T>(objectId, method, argument);
    } catch (cause) {
      // If `close` killed the child, the error must not be `EnvironmentDied`, which would run the job again.
      throw closed ? new Error(CLOSED, { cause }) : cause;
    } finally {
      waiting--;
    }
  };
  const close = (): Promise<void> =>
    (closed ??= child.withTimeout(waiting > 0 ? ABANDONED_SECONDS : CLOSE_SECONDS, 'closing', child.close(objectId)));
  try {
    return {
      ...spacesOf(description),
      reset: (options) => call<Answer>(Method.reset, options?.seed).then(read),
      step: (action) => call<Answer>(Method.step, action).then(read),
      ...(FRAME_MODES.includes(request.options.render_mode) && { render: () => call<Frame>(Method.render, undefined) }),
      close,
    };
  } catch (error) {
    await close().catch(() => undefined);
    throw error;
  }
}

export async function gymnasium(settings: BridgeSettings): Promise<Env> {
  const { id, options, maxEpisodeSteps } = parseOptions('makeEnv', schema, settings);
  return open(
    {
      kind: 'gymnasium',
      name: id,
      options: options ?? {},
      limit: maxEpisodeSteps,
      ...moduleCheckOf(id.match(/^([^:]*):/)?.[1]),
    },
    (spaces: Spaces) => ({
      observationSpace: spaceFromData(spaces.observationSpace),
      actionSpace: spaceFromData(spaces.actionSpace),
    }),
    ([observation, info, reward, terminated, truncated]: StepTuple): StepResult<unknown> => ({
      observation,
      reward,
      terminated,
      truncated,
      info: info ?? undefined,
    }),
  );
}

function byAgent<T, R>(entries: [agent: string, T][], pick: (value: T) => R): Record<string, R> {
  return Object.fromEntries(entries.map(([agent, value]) => [agent, pick(value)]));
}

/** PettingZoo has no common time limit, so `maxEpisodeSteps` is left to the vectorised environment. */
export async function pettingzoo(settings: BridgeSettings): Promise<ParallelEnv> {
  const { id, options } = parseOptions('makeEnv', schema, settings);
  return open(
    { kind: 'pettingzoo', name: id, options: options ?? {}, ...moduleCheckOf(id) },
    (agents: [string, Spaces][]) => ({
      possibleAgents: agents.map(([agent]) => agent),
      // Python marks as ended, or leaves out, each agent that is not in the episode, so any other may act.
      agents: agents.map(([agent]) => agent),
      observationSpace: byAgent(agents, (spaces) => spaceFromData(spaces.observationSpace)),
      actionSpace: byAgent(agents, (spaces) => spaceFromData(spaces.actionSpace)),
    }),
    (answer: Record<string, StepTuple>): ParallelStepResult<unknown> => {
      const tuples = Object.entries(answer);
      return {
        observation: byAgent(tuples, (tuple) => tuple[0]),
        info: byAgent(tuples, (tuple) => tuple[1] ?? undefined),
        reward: byAgent(tuples, (tuple) => tuple[2]),
        terminated: byAgent(tuples, (tuple) => tuple[3]),
        truncated: byAgent(tuples, (tuple) => tuple[4]),
      };
    },
  );
}
