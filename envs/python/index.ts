// The environments behind makeEnv's 'gymnasium:' and 'pettingzoo:' ids. Each object is a proxy for one in Python.
import { confinementOfThread } from '../../src/cluster/confinement.js';
import { count, parseOptions, z } from '../../src/core/options.js';
import type { Env, Frame, Info, ParallelEnv, ParallelStepResult, StepResult } from '../../src/env/env.js';
import { type SpaceData, spaceFromData } from '../../src/env/space-data.js';
import type { TurnEnv, TurnResult } from '../../src/env/turn-env.js';
import { Method, PythonChild } from './child.js';

const schema = z.strictObject({
  id: z.string().min(1),
  /** The keyword arguments of the Python environment's constructor. */
  options: z.record(z.string(), z.unknown()).nullish(),
  maxEpisodeSteps: count.optional(),
  processes: count.default(1),
});

type BridgeSettings = z.input<typeof schema>;
type Spaces = Record<'observationSpace' | 'actionSpace', SpaceData>;
/** Python's answer to a step. Its answer to a reset has only the first two fields. */
type StepTuple = [observation: unknown, info: Info | null, reward: number, terminated: boolean, truncated: boolean];
/** Python's answer to a move in a turn-based game. Its answer to a reset has only the first three fields. */
type TurnTuple = [
  observation: unknown,
  info: Info | null,
  player: number,
  rewards: number[],
  terminated: boolean,
  truncated: boolean,
];
type GameDescription = Spaces & { players: number; hiddenInformation: boolean };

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

/** The proxy's methods, given the function that reads Python's answers to reset and step. */
type Connect = <Answer, Result>(read: (answer: Answer) => Result) => RemoteEnv<Result>;

/** How many environments were made from each settings object. A vectorised environment gives all its copies the same one. */
const copiesMade = new WeakMap<BridgeSettings, number>();

/** The child for the next copy. Copies go to the processes in round-robin order. */
function nextChild(settings: BridgeSettings, processes: number): PythonChild {
  const copy = copiesMade.get(settings) ?? 0;
  copiesMade.set(settings, copy + 1);
  return PythonChild.get(copy % processes);
}

/** Opens an environment. `build` makes its proxy from Python's description of it. */
async function open<Description, Built>(
  child: PythonChild,
  request: { options: Record<string, unknown>; [field: string]: unknown },
  build: (description: Description, connect: Connect) => Built,
): Promise<Built> {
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
  const connect: Connect = <Answer, Result>(read: (answer: Answer) => Result): RemoteEnv<Result> => ({
    reset: (options) => call<Answer>(Method.reset, options?.seed).then(read),
    step: (action) => call<Answer>(Method.step, action).then(read),
    ...(FRAME_MODES.includes(request.options.render_mode) && { render: () => call<Frame>(Method.render, undefined) }),
    close,
  });
  try {
    return build(description, connect);
  } catch (error) {
    await close().catch(() => undefined);
    throw error;
  }
}

export async function gymnasium(settings: BridgeSettings): Promise<Env> {
  const { id, options, maxEpisodeSteps, processes } = parseOptions('makeEnv', schema, settings);
  return open(
    nextChild(settings, processes),
    {
      kind: 'gymnasium',
      name: id,
      options: options ?? {},
      limit: maxEpisodeSteps,
      ...moduleCheckOf(id.match(/^([^:]*):/)?.[1]),
    },
    (spaces: Spaces, connect) => ({
      observationSpace: spaceFromData(spaces.observationSpace),
      actionSpace: spaceFromData(spaces.actionSpace),
      ...connect(
        ([observation, info, reward, terminated, truncated]: StepTuple): StepResult<unknown> => ({
          observation,
          reward,
          terminated,
          truncated,
          info: info ?? undefined,
        }),
      ),
    }),
  );
}

function byAgent<T, R>(entries: [agent: string, T][], pick: (value: T) => R): Record<string, R> {
  return Object.fromEntries(entries.map(([agent, value]) => [agent, pick(value)]));
}

function parallelEnvOf(agents: [string, Spaces][], connect: Connect): ParallelEnv {
  return {
    possibleAgents: agents.map(([agent]) => agent),
    // Python marks as ended, or leaves out, each agent that is not in the episode, so any other may act.
    agents: agents.map(([agent]) => agent),
    observationSpace: byAgent(agents, (spaces) => spaceFromData(spaces.observationSpace)),
    actionSpace: byAgent(agents, (spaces) => spaceFromData(spaces.actionSpace)),
    ...connect((answer: Record<string, StepTuple>): ParallelStepResult<unknown> => {
      const tuples = Object.entries(answer);
      return {
        observation: byAgent(tuples, (tuple) => tuple[0]),
        info: byAgent(tuples, (tuple) => tuple[1] ?? undefined),
        reward: byAgent(tuples, (tuple) => tuple[2]),
        terminated: byAgent(tuples, (tuple) => tuple[3]),
        truncated: byAgent(tuples, (tuple) => tuple[4]),
      };
    }),
  };
}

function turnEnvOf(game: GameDescription, connect: Connect): TurnEnv {
  return {
    players: game.players,
    hiddenInformation: game.hiddenInformation,
    observationSpace: spaceFromData(game.observationSpace),
    actionSpace: spaceFromData(game.actionSpace),
    ...connect(
      ([observation, info, player, rewards, terminated, truncated]: TurnTuple): TurnResult<unknown> => ({
        player,
        observation,
        rewards,
        terminated,
        truncated,
        info: info ?? undefined,
      }),
    ),
  };
}

/** PettingZoo has no common time limit, so `maxEpisodeSteps` is left to the vectorised environment. */
export async function pettingzoo(settings: BridgeSettings): Promise<ParallelEnv | TurnEnv> {
  const { id, options, processes } = parseOptions('makeEnv', schema, settings);
  return open(
    nextChild(settings, processes),
    { kind: 'pettingzoo', name: id, options: options ?? {}, ...moduleCheckOf(id) },
    (description: [string, Spaces][] | GameDescription, connect) =>
      Array.isArray(description) ? parallelEnvOf(description, connect) : turnEnvOf(description, connect),
  );
}
