// Finds the players that `finch match` and `finch play` are given, and the game that they play.
import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { Agent } from '../../src/agent/agent.js';
import { loadFunction, type ModuleRef, resolveRef } from '../../src/core/modules.js';
import { maskWriterFor, readValue } from '../../src/env/flat.js';
import { randomAction } from '../../src/env/random-action.js';
import { assertSameSpaces } from '../../src/env/space-data.js';
import { maskSize } from '../../src/env/spaces.js';
import type { VectorEnv } from '../../src/env/vector-env.js';
import { AgentMover, type BotFunction } from '../../src/games/movers.js';
import { searchPlayer, whyNoSearch } from '../../src/games/search.js';
import { type Table, tablesOf } from '../../src/games/table.js';
import { ELITE_FILE } from '../../src/storage/run-folder.js';
import { isModulePath } from '../config/entry.js';
import { openEnv } from '../config/environments.js';
import { asUsage, UsageError } from '../exit.js';
import { loadEither, moduleRef, type OwnCodeFlags, ownCodeOf } from '../own-code.js';
import type { ConfiguredRun } from './configured-run.js';
import { agentAt, CONFIG_FILE, hasOwnConfig } from './folder.js';
import { libraryRunIn } from './library-run.js';
import { assertConfigNamesNoCode, assertEnvImportsNoPython } from './named-code.js';
import { openRun } from './open.js';
import { envFor, isGameFor, NUM_ENVS } from './score-episodes.js';

export interface GameFlags extends OwnCodeFlags {
  env?: string;
  /** The first player searches, with this many simulations for each move. */
  simulations?: number;
  sample?: boolean;
}

export interface Game {
  env: VectorEnv;
  table: Table;
  players: (Agent | BotFunction)[];
}

const randomBot: BotFunction = (_observation, info, random, { game: { actionSpace } }) => {
  const [mask, action] = [new Float32Array(maskSize(actionSpace)), new Float32Array(actionSpace.size)];
  maskWriterFor(actionSpace, 'info.actionMask')(info.actionMask, mask, 0);
  randomAction(actionSpace, mask, action, 0, random);
  return readValue(actionSpace, action, 0);
};

const folderOf = (path: string): string => dirname(resolve(agentAt(path)));

function searching(name: string, player: Agent | BotFunction, table: Table, simulations: number): BotFunction {
  const refuse = (reason: string): never => {
    throw new UsageError(`--simulations does not apply to ${name}, since ${reason}`);
  };
  if (typeof player === 'function') return refuse('it is no agent');
  const { hiddenInformation, getState, setState } = table.game;
  if (hiddenInformation) refuse(`${table.name} has hidden information`);
  if (!getState || !setState) refuse(`${table.name} lacks getState and setState`);
  const reason = whyNoSearch(player);
  return reason ? refuse(reason) : searchPlayer(player, { simulations });
}

/** What the command has opened. A run is opened only if its game or its code is needed. */
class GameSetup {
  private readonly runs = new Map<string, ConfiguredRun>();
  private ownEnv: VectorEnv | undefined;

  constructor(private readonly flags: GameFlags) {}

  async player(name: string): Promise<Agent | BotFunction> {
    if (name === 'random') return randomBot;
    if (isModulePath(existsSync(name) ? name : name.replace(/#[\w$]+$/, ''))) {
      const ref = resolveRef(name, moduleRef('a player', name, undefined) as ModuleRef);
      return Object.defineProperty(await loadFunction<BotFunction>(ref), 'name', { value: name });
    }
    const file = agentAt(name);
    if (statSync(file).isDirectory()) throw new UsageError(`${name} is a language model, which plays no game of turns`);
    const given = ownCodeOf(this.flags);
    if (given.algorithm || given.network) return loadEither(file, given, async () => ({}));
    const isRun = file !== name && hasOwnConfig(name);
    return loadEither(file, {}, async () => (isRun && (await this.runIn(resolve(name))).game?.code) || {});
  }

  /** The game that `--env` names, or else that of the agent at `path`. */
  async env(first: { path: string; agent: Agent } | undefined): Promise<VectorEnv> {
    const { env: name } = this.flags;
    if (name !== undefined) {
      this.ownEnv = await openEnv(
        '--env',
        { numEnvs: NUM_ENVS, [isModulePath(name) ? 'module' : 'name']: name },
        false,
      );
      return this.ownEnv;
    }
    if (!first) throw new UsageError('name the game with --env, such as --env ConnectFour-v0');
    const { path, agent } = first;
    const [folder, isFile] = [folderOf(path), agentAt(path) === path];
    if (hasOwnConfig(folder)) {
      if (isFile) await assertConfigNamesNoCode(folder, path);
      const { game } = await this.runIn(folder);
      if (!game) throw new UsageError(`${path} was not trained by self-play. To score it: finch eval ${path}`);
      return game.env;
    }
    const run = !isFile || basename(path) === ELITE_FILE ? await libraryRunIn(folder) : undefined;
    if (run && isFile) assertEnvImportsNoPython(run.envName, path);
    this.ownEnv = await envFor(agent, undefined, run?.envName, 'playing');
    return this.ownEnv;
  }

  async close(): Promise<void> {
    await Promise.all([this.ownEnv, ...this.runs.values()].map((each) => each?.close?.()));
  }

  private async runIn(folder: string): Promise<ConfiguredRun> {
    // A match needs none of the run's opponents, whose files may be gone.
    const withoutOpponents = { path: ['training', 'opponents'], key: 'training.opponents', value: null };
    const run = this.runs.get(folder) ?? (await openRun(join(folder, CONFIG_FILE), [withoutOpponents]));
    this.runs.set(folder, run);
    return run;
  }
}

/** Calls `use` with the named players and their game, and then closes the game. */
export async function withGame<T>(names: string[], flags: GameFlags, use: (game: Game) => Promise<T>): Promise<T> {
  const setup = new GameSetup(flags);
  const open = async (): Promise<Game> => {
    const players: Game['players'] = [];
    for (const name of names) players.push(await setup.player(name));
    const agents = players.flatMap((agent, at) => (typeof agent === 'function' ? [] : { path: names[at], agent }));
    const env = await setup.env(agents[0]);
    if (!isGameFor(env, false))
      throw new UsageError(`${env.name} is neither a TurnEnv nor a ParallelEnv of rivals. Use finch eval`);
    const [table] = tablesOf('the game', env);
    for (const { path, agent } of agents) {
      assertSameSpaces(path, agent, env.name, table.game);
      AgentMover.assertCanPlay(path, agent);
    }
    if (flags.simulations) players[0] = searching(names[0], players[0], table, flags.simulations);
    if (flags.sample && players.every((player) => typeof player === 'function'))
      throw new UsageError('--sample applies only to an agent that does not search');
    return { env, table, players };
  };
  try {
    return await use(await asUsage(open));
  } finally {
    await setup.close();
  }
}
