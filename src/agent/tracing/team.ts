// Converts between a team's joint columns and the per-agent lists that a multi-agent algorithm works with.
import { show } from '../../core/text.js';
import { type Tensor, tf } from '../../engine/index.js';
import { maskSize } from '../../env/spaces.js';
import { type PlacedAgent, STATUS } from '../../env/team.js';
import { columns } from '../../nn/features.js';
import type { AgentTransitions, AgentView } from '../algorithm/team-definition.js';
import type { Tracer } from './tracer.js';

const column = (tensor: Tensor, index: number): Tensor => tf.reshape(columns(tensor, index, 1), [-1]);

function statusOf(tracer: Tracer, name: string, rows: number, { at }: PlacedAgent, field: keyof typeof STATUS): Tensor {
  return column(tracer.data(name, [rows, tracer.structure.observationSpace.size]), at.status + STATUS[field]);
}

function viewOf(
  tracer: Tracer,
  rows: number,
  agent: PlacedAgent,
  [observation, mask] = ['observation', 'actionMask'],
): AgentView {
  const { at, ...spec } = agent;
  const masks = maskSize(agent.actionSpace) > 0 ? tracer.actionMask(mask, rows) : undefined;
  return {
    ...spec,
    observation: tracer.observation(observation, rows, agent),
    actionMask: masks && columns(masks, at.mask, maskSize(agent.actionSpace)),
    present: statusOf(tracer, observation, rows, agent, 'acting'),
  };
}

export function viewsOf(tracer: Tracer, rows: number, team: readonly PlacedAgent[]): AgentView[] {
  return team.map((agent) => viewOf(tracer, rows, agent));
}

/** Checks what `act`, `value` or `logProb` returned for each agent, and concatenates the agents' tensors into joint columns. */
export function joinAgents(
  tracer: Tracer,
  source: string,
  results: unknown,
  rows: number,
  team: readonly PlacedAgent[],
): Record<string, Tensor> {
  const where = `${tracer.structure.definition.name}.${source}()`;
  if (!Array.isArray(results) || results.length !== team.length)
    throw new TypeError(`${where} must return an entry for each of ${team.length} agents, got ${show(results)}`);
  const parts = results.map((result) => tracer.perRow(source, source === 'act' ? result : { [source]: result }, rows));
  const joined = Object.keys(parts[0]).map((name) => {
    const tensors = team.map(({ id, actionSpace }, i) => {
      const width = name === 'action' ? actionSpace.size : 1;
      if (parts[i][name]?.size === rows * width) return tf.reshape(parts[i][name], [rows, width]);
      throw new TypeError(
        `${where}: for ${id}, ${name} must have ${width} numbers per row, got shape [${parts[i][name]?.shape}]`,
      );
    });
    return [name, tf.concat(tensors, 1)];
  });
  return Object.fromEntries(joined);
}

function actionOf(tracer: Tracer, rows: number, { at, actionSpace }: PlacedAgent): Tensor {
  return columns(tracer.data('action', [rows, tracer.structure.actionSpace.size]), at.action, actionSpace.size);
}

/** Each agent's view of the observations, with the action that it took. */
export function actionViewsOf(tracer: Tracer, rows: number, team: readonly PlacedAgent[]): AgentView[] {
  return team.map((agent) => ({ ...viewOf(tracer, rows, agent), action: actionOf(tracer, rows, agent) }));
}

/** A minibatch of a rollout. `names` are the columns with one number for each agent. */
export function teamRolloutBatch(
  tracer: Tracer,
  rows: number,
  team: readonly PlacedAgent[],
  names: readonly string[],
): AgentView[] {
  return team.map((agent, i) => ({
    ...Object.fromEntries(names.map((name) => [name, column(tracer.data(name, [rows, team.length]), i)])),
    ...viewOf(tracer, rows, agent),
    action: actionOf(tracer, rows, agent),
  }));
}

export function teamReplayBatch(tracer: Tracer, rows: number, team: readonly PlacedAgent[]): AgentTransitions[] {
  return team.map((agent) => {
    const [now, next] = [
      viewOf(tracer, rows, agent),
      viewOf(tracer, rows, agent, ['nextObservation', 'nextActionMask']),
    ];
    const notTerminated = tf.sub(1, statusOf(tracer, 'nextObservation', rows, agent, 'terminated'));
    return {
      ...now,
      action: actionOf(tracer, rows, agent),
      reward: statusOf(tracer, 'nextObservation', rows, agent, 'reward'),
      discount: tf.mul(tracer.data('discount', [rows]), notTerminated),
      nextObservation: next.observation,
      nextActionMask: next.actionMask,
      nextPresent: tf.maximum(next.present, tf.mul(now.present, notTerminated)),
    };
  });
}
