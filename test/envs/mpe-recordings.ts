import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import type { SimpleSpreadOptions } from '#envs/mpe/index.js';
import type { ParticleAction } from '#envs/mpe/particle-env.js';
import { MPE_TASKS, type MpeTask } from '../support/mpe-policies.js';
import { expectSameSpace, type RecordedSpace } from './recordings.js';

export const TASKS = Object.keys(MPE_TASKS) as MpeTask[];

/** What test/interop/python/record_mpe.py writes. */
interface Recording {
  /** Of each element of the agents' first observations, over many resets. */
  startMeans: number[];
  startDeviations: number[];
  episodes: {
    options: SimpleSpreadOptions;
    agents: { id: string; observationSpace: RecordedSpace; actionSpace: RecordedSpace }[];
    start: number[];
    /** By step, then by agent. */
    steps: [action: ParticleAction, observation: number[], reward: number, terminated: boolean, truncated: boolean][][];
  }[];
}

export function readRecording(folder: string, task: MpeTask): Recording {
  return JSON.parse(readFileSync(join(folder, `${task}.json`), 'utf8'));
}

/** Declares the tests that compare a task with its recording in `folder`. */
export function itMatchesRecording(folder: string, task: MpeTask): void {
  it('gives the same observations, rewards and truncations', () => {
    const { episodes } = readRecording(folder, task);
    expect(episodes.length).toBeGreaterThan(0);
    for (const { options, agents, start, steps } of episodes) {
      const env = new MPE_TASKS[task](options);
      env.setState({ ...env.getState(), variables: start });
      steps.forEach((step, index) => {
        const result = env.step(Object.fromEntries(agents.map(({ id }, agent) => [id, step[agent][0]])));
        step.forEach(([, observation, reward, ...flags], agent) => {
          const { id } = agents[agent];
          const where = `${id}, step ${index} from [${start}]`;
          const tolerance = { absolute: 1e-7, relative: 2e-7 };
          expect([...result.observation[id], result.reward[id]], where).toBeAllClose(
            [...observation, reward],
            tolerance,
          );
          expect([result.terminated[id], result.truncated[id]], where).toEqual(flags);
        });
      });
    }
  });

  it('has the same agents and spaces', () => {
    for (const { options, agents } of readRecording(folder, task).episodes) {
      const env = new MPE_TASKS[task](options);
      expect(env.possibleAgents).toEqual(agents.map(({ id }) => id));
      for (const { id, observationSpace, actionSpace } of agents) {
        expectSameSpace(env.observationSpace[id], observationSpace);
        expectSameSpace(env.actionSpace[id], actionSpace);
      }
    }
  });

  it('starts from the same distribution', () => {
    const { startMeans, startDeviations } = readRecording(folder, task);
    const env = new MPE_TASKS[task]();
    env.reset({ seed: 0 });
    const starts = Array.from({ length: 10_000 }, () => Object.values(env.reset().observation).flatMap((o) => [...o]));
    const mean = (value: (start: number[]) => number) => starts.reduce((sum, s) => sum + value(s), 0) / starts.length;
    const means = starts[0].map((_, i) => mean((start) => start[i]));
    const deviations = means.map((centre, i) => Math.sqrt(mean((start) => (start[i] - centre) ** 2)));
    // About four standard errors of the widest elements.
    expect(means).toBeAllClose(startMeans, { absolute: 0.045 });
    expect(deviations).toBeAllClose(startDeviations, { absolute: 1e-4, relative: 0.035 });
  });
}
