// The setup of an offline run that has no environment. Members are scored on episodes that are held out of the dataset.
import { ActionScale } from '../../agent/acting/action-scale.js';
import { Agent } from '../../agent/agent.js';
import type { MemberState } from '../../agent/member/state.js';
import { NotPortable } from '../../core/not-portable.js';
import { platform } from '../../core/platform.js';
import { selectEpisodes } from '../../data/split.js';
import type { OfflineData } from '../../data/types.js';
import { leavesOf, maskSize } from '../../env/spaces.js';
import type { Score, Scorer } from '../loop/contracts.js';
import type { RunState } from '../loop/run-state.js';
import type { Schedule } from '../loop/schedule.js';
import type { RunSetup } from '../setup.js';
import type { RunSpec } from '../spec/spec.js';
import { agentRefOf } from './agent-code.js';
import { firstMembers } from './first-members.js';
import { offlineDataset } from './replay-options.js';
import { openReplay } from './replay-setup.js';
import { EpisodeContext, NO_ENV } from './worker-context.js';

/** One episode in this many is held out. */
const HOLD_OUT = 10;
const BLOCK_ROWS = 256;
/** A fitness rests on at most this many rows, evenly spaced. */
const MAX_ROWS = 16_384;

/**
 * The mean error of an agent's actions, for each element of an action: 0 or 1 for a discrete choice, and for a Box the
 * squared difference, where the bounds count as −1 and 1.
 */
function actionError(agent: Agent, data: OfflineData): number {
  const { observationSpace, actionSpace } = agent;
  const isBox = leavesOf(actionSpace).flatMap(({ kind, size }) => new Array<boolean>(size).fill(kind === 'Box'));
  const [actor, scale] = [agent.actorFor(BLOCK_ROWS, true), new ActionScale(actionSpace)];
  const block = (width: number): Float32Array => new Float32Array(BLOCK_ROWS * width);
  const [observations, masks] = [block(observationSpace.size), block(maskSize(actionSpace)).fill(1)];
  const [chosen, recorded] = [block(actionSpace.size), block(actionSpace.size)];
  const count = Math.min(data.size, MAX_ROWS);
  let total = 0;
  for (let first = 0; first < count; first += BLOCK_ROWS) {
    const rows = Math.min(BLOCK_ROWS, count - first);
    const gather = (from: Float32Array | undefined, to: Float32Array): void => {
      const width = to.length / BLOCK_ROWS;
      for (let i = 0; from && i < rows; i++) {
        const row = Math.floor(((first + i) * data.size) / count);
        to.set(from.subarray(row * width, (row + 1) * width), i * width);
      }
    };
    gather(data.observations, observations);
    gather(data.actionMasks, masks);
    gather(data.actions, recorded);
    scale.toPolicy(recorded, recorded);
    scale.toPolicy(actor.act(observations, masks), chosen);
    for (let i = 0; i < rows * actionSpace.size; i++)
      total += isBox[i % isBox.length] ? (chosen[i] - recorded[i]) ** 2 : Number(chosen[i] !== recorded[i]);
  }
  return total / (count * actionSpace.size);
}

function heldOutScorer({ source }: Agent, heldOut: OfflineData): Scorer<MemberState> {
  return {
    async score(_jobs, _run, entrants) {
      const scores: Score<MemberState>[] = [];
      for (const { state } of entrants) {
        scores.push({
          outcome: 'done',
          state,
          fitness: 0 - actionError(new Agent(source, state), heldOut),
          metrics: {},
        });
        await platform.get().nextTurn();
      }
      return scores;
    },
  };
}

export async function datasetSetup(spec: RunSpec, defaults: Schedule): Promise<RunSetup> {
  const { owner, maxSteps = defaults.maxSteps, evoSteps = defaults.evoSteps } = spec;
  const pop = spec.pop as Agent[];
  const idle = (['evalLoop', 'evalSteps', 'fitness', 'curriculum'] as const).find((name) => spec[name] !== undefined);
  if (idle) throw new TypeError(`${owner}: ${idle} applies to episodes, so it needs env`);
  const data = await offlineDataset(spec, pop[0]);
  if (!data || data.episodes < 2)
    throw new TypeError(
      `${owner}: without env, members are scored on held-out episodes, so give a dataset of at least 2 episodes`,
    );
  const period = Math.min(HOLD_OUT, data.episodes);
  const heldOut = selectEpisodes(data, (episode) => episode % period === period - 1);
  const dataset = selectEpisodes(data, (episode) => episode % period !== period - 1);
  const schedule = { maxSteps, evoSteps, stride: 1 };
  const trainingSpec = { ...spec, dataset, minariDatasetId: undefined, remote: false };
  const replay = await openReplay(trainingSpec, schedule, undefined, () => maxSteps);
  return {
    envName: 'dataset',
    members: firstMembers(spec),
    store: replay.store,
    async prepare(run) {
      replay.prepare(run as RunState<MemberState>);
      const { net } = (run as RunState<MemberState>).population[0];
      return {
        schedule,
        source: replay,
        scorer: heldOutScorer(pop[0], heldOut),
        config: { heldOutEpisodes: heldOut.episodes, net: structuredClone(net), replay: replay.config },
        async recipe() {
          const agent = await agentRefOf(pop[0]);
          if (agent instanceof NotPortable) return agent;
          return { code: [{ ...agent, env: undefined, evalEnv: undefined, collector: undefined }] };
        },
        openContext: (control, envOptions) =>
          EpisodeContext.open({ source: pop[0].source, env: NO_ENV, evalEnv: NO_ENV }, control, envOptions),
        recordingSource: () => ({ none: 'the run has no environment' }),
        start: () => replay.start(run),
        async close(closeJobs) {
          await closeJobs();
          replay.end(run);
        },
      };
    },
  };
}
