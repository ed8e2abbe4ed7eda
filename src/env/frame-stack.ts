import type { Writer } from './flat.js';
import type { HasSpaces } from './space-data.js';
import { Box, Dict, leavesOf, MultiBinary, MultiDiscrete, type Space, Tuple } from './spaces.js';
import { jointSpaces, placedAgentsOf, STATUS } from './team.js';

function repeated<T>(values: readonly T[], times: number): T[] {
  return Array.from({ length: times }, () => values).flat();
}

function stacked(space: Space, frames: number): Space {
  switch (space.kind) {
    case 'Box':
      return new Box({
        low: repeated(space.low, frames),
        high: repeated(space.high, frames),
        shape: [frames, ...space.shape],
        dtype: space.dtype,
      });
    case 'Discrete':
      return new MultiDiscrete(repeated([space.n], frames));
    case 'MultiDiscrete':
      return new MultiDiscrete(repeated(space.nvec, frames));
    case 'MultiBinary':
      return new MultiBinary(space.n * frames);
    case 'Dict':
      return new Dict(
        Object.fromEntries(Object.entries(space.spaces).map(([key, part]) => [key, stacked(part, frames)])),
      );
    case 'Tuple':
      return new Tuple(space.spaces.map((part) => stacked(part, frames)));
  }
}

/** Keeps the latest observations of an episode, the oldest first. Each part of a Dict or Tuple has its own stack. */
export class FrameStack {
  readonly space: Space;
  private readonly frame: Float32Array;
  private readonly parts: { size: number; copies: number; agentIndex: number }[];
  /** For each agent of a team, the offset of its `acting` flag: in a single observation, and in a stacked one. */
  private readonly actingFlags: number[][];

  /** `write` flattens a single observation. */
  constructor(
    single: HasSpaces,
    frames: number,
    private readonly write: Writer,
  ) {
    const agents = placedAgentsOf(single)?.map((agent) => ({
      ...agent,
      observationSpace: stacked(agent.observationSpace, frames),
    }));
    this.space = agents ? jointSpaces(agents).observationSpace : stacked(single.observationSpace, frames);
    this.frame = new Float32Array(single.observationSpace.size);
    const stackedLeaves = leavesOf(this.space);
    const [singleAgents = [], stackedAgents = []] = [
      placedAgentsOf(single),
      placedAgentsOf({ observationSpace: this.space, actionSpace: single.actionSpace }),
    ];
    this.actingFlags = singleAgents.map((agent, i) =>
      [agent, stackedAgents[i]].map(({ at }) => at.status + STATUS.acting),
    );
    let start = 0;
    this.parts = leavesOf(single.observationSpace).map(({ size }, i) => {
      start += size;
      return {
        size,
        copies: stackedLeaves[i].size / size,
        agentIndex: singleAgents.findLastIndex(({ at }) => at.observation < start),
      };
    });
  }

  /**
   * Adds an observation to the stack at `offset`. The first one of an episode, or of an agent that joins, fills the
   * stack.
   */
  push(observation: unknown, out: Float32Array, offset: number, isFirst: boolean): void {
    this.write(observation, this.frame, 0);
    let [from, to] = [0, offset];
    const joins = this.actingFlags.map(([now, before]) => this.frame[now] > out[offset + before]);
    for (const { size, copies, agentIndex } of this.parts) {
      const newest = this.frame.subarray(from, from + size);
      out.copyWithin(to, to + size, to + copies * size);
      for (let copy = isFirst || joins[agentIndex] ? 0 : copies - 1; copy < copies; copy++)
        out.set(newest, to + copy * size);
      from += size;
      to += copies * size;
    }
  }
}
