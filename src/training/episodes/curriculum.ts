// The environment's options in a run: fixed when it starts, and from then on changed only by its curriculum.
import { deepEqual } from '../../core/equal.js';
import { isPlainData, loadFunction, type ModuleRef, resolveRef } from '../../core/modules.js';
import { isPlainObject } from '../../core/options.js';
import { messageOf, show } from '../../core/text.js';
import { assertSameSpaces } from '../../env/space-data.js';
import type { VectorEnv } from '../../env/vector-env.js';
import type { Curriculum } from '../loop/contracts.js';
import { TrainingError } from '../loop/result.js';
import { memberStepsOf, type RunState } from '../loop/run-state.js';
import type { RunSpec } from '../spec/spec.js';

type EnvOptions = NonNullable<RunState['envOptions']>;
type Decide = (event: unknown) => unknown;

/** Builds one copy with the options, and throws unless the members can act in it as they do in `env`. */
async function assertFits(env: VectorEnv, options: EnvOptions): Promise<void> {
  const given = `${env.name} with the options ${show(options)}`;
  const copy = await (env.duplicate as NonNullable<VectorEnv['duplicate']>)(1, options).catch((cause: unknown) => {
    throw new Error(`${given} can't be built: ${messageOf(cause)}`, { cause });
  });
  await copy.close();
  try {
    assertSameSpaces(env.name, env, given, copy);
  } catch (cause) {
    throw new TypeError(`it must not change the spaces. ${messageOf(cause).replace(/\. Do they have.*$/, '')}`);
  }
  if (copy.players !== env.players)
    throw new TypeError(`it must not change the number of players, but ${given} has ${copy.players}`);
}

/** The run with new options. Scores from the old task say nothing about the new one, unless `evalEnv` gave them. */
function withOptions(run: RunState, envOptions: EnvOptions, changesScoring: boolean): RunState {
  if (!changesScoring) return { ...run, envOptions };
  return {
    ...run,
    envOptions,
    elite: run.elite && { ...run.elite, isStale: true },
    ...(run.league && { league: { ...run.league, tallies: [], scale: 0 } }),
  };
}

/** The run's curriculum, if it has one. Refuses an environment whose options can't change. */
export async function openCurriculum(
  { owner, curriculum, pop }: RunSpec,
  { env, evalEnv }: { env: VectorEnv; evalEnv: VectorEnv },
  { envOptions }: RunState,
): Promise<Curriculum | undefined> {
  if (!env.duplicate && (curriculum || envOptions)) {
    const what = curriculum ? 'curriculum' : 'the curriculum of the run to resume';
    throw new TypeError(`${owner}: ${what} needs an environment from makeEnv, since a live one takes no new options`);
  }
  if (!curriculum) return undefined;
  if (pop[0].algorithm.kind === 'offline' && evalEnv !== env)
    throw new TypeError(`${owner}: curriculum has no effect beside evalEnv, since an offline run only scores in env`);
  const decide =
    typeof curriculum === 'function'
      ? (curriculum as Decide)
      : await loadFunction<Decide>(resolveRef(`${owner}: curriculum`, curriculum as ModuleRef));

  const advance: Curriculum = async (run, event) => {
    const answer = await decide(event);
    if (answer === undefined) return run;
    if (!isPlainObject(answer) || !isPlainData(answer))
      throw new TypeError(`it must return the options as an object of plain data, or undefined, got ${show(answer)}`);
    if (deepEqual(answer, run.envOptions ?? env.options)) return run;
    const options = structuredClone(answer);
    await assertFits(env, options);
    return withOptions(run, options, evalEnv === env);
  };
  return (run, event) =>
    advance(run, event).catch((cause: unknown) => {
      const what = `curriculum() failed after generation ${run.history.length}`;
      throw new TrainingError(what, cause, { step: memberStepsOf(run) });
    });
}
