// The setup of a run whose members play a game against each other.
import type { Agent } from '../../agent/agent.js';
import type { MemberState } from '../../agent/member/state.js';
import { isModuleRef, isPlainData, loadFunction, resolveRef } from '../../core/modules.js';
import { NotPortable } from '../../core/not-portable.js';
import { usingFixedEnv } from '../../env/fixed-options.js';
import { assertSameSpaces } from '../../env/space-data.js';
import type { TurnEnv } from '../../env/turn-env.js';
import type { VectorEnv } from '../../env/vector-env.js';
import { AgentMover, type BotFunction } from '../../games/movers.js';
import { tablesOf } from '../../games/table.js';
import { AS_MODULE, agentRefOf, type BotRef } from '../episodes/agent-code.js';
import { openCurriculum } from '../episodes/curriculum.js';
import { firstMembers } from '../episodes/first-members.js';
import { openReplay } from '../episodes/replay-setup.js';
import { recipeOf } from '../episodes/setup.js';
import { MAX_GROUP } from '../episodes/sharing.js';
import { EpisodeContext, frozenPolicy } from '../episodes/worker-context.js';
import type { RunState } from '../loop/run-state.js';
import type { PreparedRun, RunSetup } from '../setup.js';
import type { RunSpec } from '../spec/spec.js';
import type { GameCode, Opponent } from './jobs.js';
import { selfPlaySource } from './matchmaking.js';
import { scheduleOf } from './schedule.js';
import { RatingScorer } from './scorer.js';

/** One of the user's opponents: as a job names it, as this thread runs it, and as a worker loads it. */
interface UserBot {
  opponent: Opponent;
  code: NonNullable<GameCode['bots']>[number];
  ref: BotRef | NotPortable;
}

async function botsOf({ owner, opponents = [] }: RunSpec, game: TurnEnv): Promise<UserBot[]> {
  const notPortable = new NotPortable('load an opponent', AS_MODULE);
  const botOf = async (given: (typeof opponents)[number], bot: number): Promise<UserBot> => {
    const [opponent, where] = [{ name: `opponent ${bot}`, bot }, `${owner}: opponents[${bot}]`];
    if (typeof given === 'function') return { opponent, code: given, ref: notPortable };
    if (isModuleRef(given)) {
      const ref = resolveRef(where, given);
      return {
        opponent,
        code: await loadFunction<BotFunction>(ref),
        ref: isPlainData(ref.options) ? { function: ref } : notPortable,
      };
    }
    const agent = given as Agent;
    assertSameSpaces(where, agent, 'the game', game);
    AgentMover.assertCanPlay(where, agent);
    return {
      opponent: { ...opponent, state: frozenPolicy(agent.state) },
      code: agent.source,
      ref: await agentRefOf(agent),
    };
  };
  return Promise.all(opponents.map(botOf));
}

function assertCanLearn({ owner, pop }: RunSpec, env: VectorEnv, game: TurnEnv): void {
  const [agent] = pop as Agent[];
  assertSameSpaces('the population', agent, `env (${env.name})`, game);
  AgentMover.assertCanPlay(`${owner}: pop`, agent);
  const { hp, chosen, search, schedules } = agent.state;
  if (search.randomHold || schedules?.randomHold || (chosen.hp.includes('randomHold') && hp.randomHold !== 1))
    throw new TypeError(`${owner}: hp.randomHold must be 1, since a player's moves do not follow each other`);
}

async function setupOf(spec: RunSpec, env: VectorEnv): Promise<RunSetup> {
  const { owner, share = spec.totalSteps !== undefined } = spec;
  const pop = spec.pop as Agent[];
  const [template] = pop;
  const [{ game }] = tablesOf(owner, env);
  assertCanLearn(spec, env, game);
  const bots = await botsOf(spec, game);
  const schedule = scheduleOf(spec, env.numEnvs);
  const shares = share && pop.length > 1;
  const sharing = shares ? { groupSize: Math.min(pop.length, MAX_GROUP), numEnvs: env.numEnvs } : undefined;
  const replay =
    template.algorithm.kind === 'on-policy'
      ? undefined
      : await openReplay(spec, schedule, sharing, () => schedule.maxSteps);
  const opponents = bots.map(({ opponent }) => opponent);
  const prepare = async (run: RunState<MemberState>): Promise<PreparedRun> => {
    if (run.elite && !run.league) throw new TypeError(`${owner}: the run to resume is not one of self-play`);
    replay?.prepare(run);
    const envs = { env, evalEnv: env };
    const { opponentShare, archiveSize = 1 } = spec;
    return {
      schedule,
      source: selfPlaySource(spec, opponents, replay?.taskFor),
      scorer: new RatingScorer({ players: game.players, archiveSize, bots: opponents }),
      curriculum: await openCurriculum(spec, envs, run),
      config: {
        ...{ numEnvs: env.numEnvs, players: game.players, opponents: bots.length, opponentShare, archiveSize },
        net: structuredClone(run.population[0].net),
        replay: replay?.config,
      },
      recipe: () =>
        recipeOf(
          template,
          envs,
          undefined,
          bots.map(({ ref }) => ref),
        ),
      openContext: (control, envOptions) =>
        EpisodeContext.open(
          { ...envs, source: template.source, bots: bots.map(({ code }) => code) },
          control,
          envOptions,
        ),
      recordingSource: () => ({ env, followsCurriculum: true }),
      start: () => replay?.start(run),
      async close(closeJobs) {
        await closeJobs();
        replay?.end(run);
      },
    };
  };
  return {
    envName: env.name,
    members: firstMembers(spec),
    store: replay?.store,
    shares,
    prepare: (run) => prepare(run as RunState<MemberState>),
  };
}

export function withSelfPlaySetup<T>(spec: RunSpec, use: (setup: RunSetup) => Promise<T>): Promise<T> {
  return usingFixedEnv(spec.owner, spec.env, async (env) => use(await setupOf(spec, env)));
}
