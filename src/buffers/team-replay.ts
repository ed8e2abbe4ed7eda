import { isRecord, matching, parseOptions, z } from '../core/options.js';
import { sum } from '../core/statistics.js';
import { asVectorEnv } from '../env/build-env.js';
import type { Info, ParallelEnv } from '../env/env.js';
import { maskWriterFor, writerFor } from '../env/flat.js';
import { maskSize, type SpaceValue } from '../env/spaces.js';
import { assertByAgent, type PlacedAgent, placedAgentsOf, statusOf, teamWriter } from '../env/team.js';
import type { VectorEnv } from '../env/vector-env.js';
import { byteRunsOf } from './packing.js';
import { ReplayBuffer, type ReplayOptions } from './replay.js';
import type { Transitions } from './store.js';
import type { Transition } from './transitions.js';

/** One step of a team. The agents in `observation` acted; those in `nextObservation` may have joined. */
export interface TeamTransition {
  observation: Record<string, SpaceValue>;
  action: Record<string, SpaceValue>;
  reward: Record<string, number>;
  nextObservation: Record<string, SpaceValue>;
  terminated: Record<string, boolean>;
  truncated?: Record<string, boolean>;
  actionMask?: Record<string, Info['actionMask']>;
  nextActionMask?: Record<string, Info['actionMask']>;
}

const byAgent = <Value extends z.ZodType>(value: Value) => z.record(z.string(), value);
const unknownByAgent = byAgent(z.unknown());
const transitionSchema = z.strictObject({
  observation: unknownByAgent,
  action: unknownByAgent,
  nextObservation: unknownByAgent,
  actionMask: unknownByAgent.optional(),
  nextActionMask: unknownByAgent.optional(),
  reward: byAgent(z.number()),
  terminated: byAgent(z.boolean()),
  truncated: byAgent(z.boolean()).default({}),
});

function flatten(
  given: unknown,
  { observationSpace, actionSpace }: VectorEnv,
  agents: readonly PlacedAgent[],
): Transitions {
  const step = parseOptions('memory.add', transitionSchema, given);
  for (const [name, field] of Object.entries(step))
    assertByAgent(
      `memory.add: ${name}`,
      field ?? {},
      agents.map(({ id }) => id),
    );
  const [observations, nextObservations] = (['observation', 'nextObservation'] as const).map((name) => {
    const flat = new Float32Array(observationSpace.size);
    teamWriter(agents, `memory.add: ${name}`)(step[name], flat, 0);
    return flat;
  });
  const [actionMasks, nextActionMasks] = (['actionMask', 'nextActionMask'] as const).map((name) => {
    const flat = new Float32Array(maskSize(actionSpace));
    maskWriterFor(actionSpace, `memory.add: ${name}`)(step[name], flat, 0, true);
    return flat;
  });
  const actions = new Float32Array(actionSpace.size);
  for (const { id, at, actionSpace: agentActions } of agents.filter(
    (agent) => step.observation[agent.id] !== undefined,
  )) {
    const missing = ['reward', 'terminated', ...(step.terminated[id] ? [] : ['nextObservation'])].find(
      (name) => Reflect.get(step, name)[id] === undefined,
    );
    if (missing) throw new TypeError(`memory.add: ${id} acted, but has no ${missing}`);
    writerFor(agentActions, `memory.add: action.${id}`)(step.action[id], actions, at.action);
    nextObservations.set(
      statusOf(!step.terminated[id] && !step.truncated[id], step.reward[id], step.terminated[id]),
      at.status,
    );
  }
  // Each agent's target uses the flag in its own status, so the team's flags are left unset.
  const flags = { terminated: new Uint8Array(1), truncated: new Uint8Array(1) };
  const rewards = Float32Array.of(sum(Object.values(step.reward)));
  return {
    observations,
    nextObservations,
    actions,
    rewards,
    actionMasks,
    nextActionMasks,
    ...flags,
    bytes: byteRunsOf(observationSpace),
  };
}

/** A uniform buffer of a team's joint transitions. */
export class MultiAgentReplayBuffer extends ReplayBuffer {
  private readonly env: VectorEnv | undefined;

  /** `env` gives the spaces. It is needed only to add transitions as records by agent. */
  constructor(options: ReplayOptions & { env?: VectorEnv | ParallelEnv } = {}) {
    const { env, ...rest } = parseOptions(
      'MultiAgentReplayBuffer',
      matching<typeof options>('an object', isRecord),
      options,
    );
    super(rest);
    this.env = env && asVectorEnv('MultiAgentReplayBuffer', env);
    if (this.env && !placedAgentsOf(this.env)) throw new TypeError('MultiAgentReplayBuffer: env must be a ParallelEnv');
  }

  /** Takes one step from `collectTransitions`, or steps as records by agent. */
  override add(
    given: TeamTransition | readonly TeamTransition[] | Transition | readonly Transition[] | Transitions,
  ): void {
    if (given instanceof Promise || (isRecord(given) && 'observations' in given)) {
      super.add(given as Transitions);
      return;
    }
    const { env } = this;
    const agents = env && placedAgentsOf(env);
    if (!env || !agents)
      throw new TypeError(
        'memory.add: to add records by agent, make the buffer with new MultiAgentReplayBuffer({ env })',
      );
    for (const flat of [given].flat().map((step) => flatten(step, env, agents))) super.add(flat);
  }
}
