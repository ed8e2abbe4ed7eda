import { basename, dirname } from 'node:path';
import { ENV_IDS, makeEnv } from '../../envs/make-env.js';
import type { Agent } from '../../src/agent/agent.js';
import { evaluate } from '../../src/agent/collecting/episodes.js';
import { freshSeed } from '../../src/core/random.js';
import { show } from '../../src/core/text.js';
import { rivalSpacesOf } from '../../src/env/rivals.js';
import { assertSameSpaces } from '../../src/env/space-data.js';
import type { VectorEnv } from '../../src/env/vector-env.js';
import { ELITE_FILE } from '../../src/storage/run-folder.js';
import { isModulePath } from '../config/entry.js';
import { openEnv, PYTHON_ID } from '../config/environments.js';
import { asUsage, UsageError } from '../exit.js';
import { printStatus } from '../output.js';
import { loadWith } from '../own-code.js';
import type { EvalSettings, Scores } from './configured-run.js';

export const NUM_ENVS = 8;

/** Whether an environment needs opponents: a `TurnEnv`, or rivals with the same spaces unless a team controls them. */
export function isGameFor(env: VectorEnv, isTeam: boolean): boolean {
  return env.players !== undefined || (!isTeam && rivalSpacesOf(env) !== undefined);
}

function fits(agent: Agent, env: VectorEnv): boolean {
  try {
    assertSameSpaces('the agent', agent, env.name, env);
    return true;
  } catch {
    return false;
  }
}

/** How an agent's own run scored it. A training function's folder has only the environment's name. */
export type OwnScoring = { maxSteps: number | undefined } & ({ env: VectorEnv } | { envName: string });

/**
 * The environment that `--env` names; or else the run's, if its name is an id; or else the one built-in environment
 * that has the agent's spaces. With `rendered`, a Python environment is asked for pixels.
 */
export async function envFor(
  agent: Agent,
  name: string | undefined,
  trainedOn: string | undefined,
  doing: 'scoring' | 'playing',
  rendered = false,
): Promise<VectorEnv> {
  const options = rendered && PYTHON_ID.test(name ?? trainedOn ?? '') ? { render_mode: 'rgb_array' } : undefined;
  const settings = { numEnvs: NUM_ENVS, frameStack: agent.state.frames?.count, options };
  if (name !== undefined) {
    const isTeam = Boolean(agent.algorithm.definition.multiAgent);
    return openEnv('--env', { ...settings, [isModulePath(name) ? 'module' : 'name']: name }, isTeam);
  }
  if (trainedOn !== undefined && (ENV_IDS.includes(trainedOn) || PYTHON_ID.test(trainedOn))) {
    printStatus(`${doing} on the run's environment, ${trainedOn}, with its default options. For another, give --env`);
    return makeEnv(trainedOn, settings);
  }
  const builtIn = await Promise.allSettled(ENV_IDS.map((id) => makeEnv(id, settings)));
  const fitting = builtIn.flatMap((made) => (made.status === 'fulfilled' && fits(agent, made.value) ? made.value : []));
  const unknown = trainedOn && `the run's environment, ${show(trainedOn)}, is not built in`;
  if (fitting.length !== 1)
    throw new UsageError(
      unknown
        ? `${unknown}. Give its module with --env, such as --env ./my-env.ts`
        : "an agent's file does not say where it was trained. Name an environment with --env",
    );
  if (unknown) printStatus(unknown);
  printStatus(`${doing} on ${fitting[0].name}, which has the agent's spaces. For another, give --env`);
  return fitting[0];
}

/** Plays episodes with a saved agent. A game has no score, and can only be recorded. */
export async function scoreEpisodes(
  path: string,
  { env: name, episodes, seed = freshSeed(), gif, algorithm, network }: EvalSettings,
  run?: OwnScoring,
): Promise<Scores | undefined> {
  const agent = await loadWith(path, { algorithm, network });
  const own = name === undefined ? run : undefined;
  const [open, trainedOn] = own && 'env' in own ? [own.env] : [undefined, own?.envName];
  const env = open ?? (await asUsage(() => envFor(agent, name, trainedOn, 'scoring', gif !== undefined)));
  try {
    const isGame = isGameFor(env, Boolean(agent.algorithm.definition.multiAgent));
    if (isGame && (gif === undefined || episodes !== undefined))
      throw new UsageError(
        `${env.name} is a game, in which a score depends on the opponent. Try: finch match ${basename(path) === ELITE_FILE ? dirname(path) : path} random${name === undefined ? '' : ` --env ${name}`}`,
      );
    await asUsage(() => assertSameSpaces('the agent', agent, env.name, (isGame && rivalSpacesOf(env)) || env));
    if (gif !== undefined) {
      const { writeGif } = await import('./gif.js');
      await writeGif(agent, env, { path: gif, seed, maxSteps: own?.maxSteps, isGame });
    }
    return isGame ? undefined : await evaluate(agent, env, { episodes, seed, maxSteps: own?.maxSteps });
  } finally {
    if (!open) await env.close();
  }
}
