// Between a team's joint columns and the lists, by agent, that a multi-agent algorithm works with.
import { show } from '../../core/text.js';
import { type Tensor, tf } from '../../engine/index.js';
import { maskSize } from '../../env/spaces.js';
import { type PlacedAgent, STATUS } from '../../env/team.js';
import type { AgentTransitions, AgentView } from '../algorithm/team-definition.js';
import type { Tracer } from './tracer.js';

const columns = (tensor: Tensor, start: number, width: number): Tensor => tf.slice(tensor, [0, start], [-1, width]);
const column = (tensor: Tensor, index: number): Tensor => tf.reshape(columns(tensor, index, 1), [-1]);

function statusOf(graph: Tracer, name: string, rows: number, { at }: PlacedAgent, field: keyof typeof STATUS): Tensor {
  return column(graph.data(name, [rows, graph.structure.observationSpace.size]), at.status + STATUS[field]);
}

function viewOf(
  graph: Tracer,
  rows: number,
  seat: PlacedAgent,
  [observation, mask] = ['observation', 'actionMask'],
): AgentView {
  const { at, ...own } = seat;
  const masks = maskSize(seat.actionSpace) > 0 ? graph.actionMask(mask, rows) : undefined;
  return {
    ...own,
    observation: graph.observation(observation, rows, seat),
    actionMask: masks && columns(masks, at.mask, maskSize(seat.actionSpace)),
    present: statusOf(graph, observation, rows, seat, 'acting'),
  };
}

export function viewsOf(graph: Tracer, rows: number, seats: readonly PlacedAgent[]): AgentView[] {
  return seats.map((seat) => viewOf(graph, rows, seat));
}

/** What `act` or `value` gave for each agent, side by side. */
export function joinAgents(
  graph: Tracer,
  source: string,
  results: unknown,
  rows: number,
  seats: readonly PlacedAgent[],
): Record<string, Tensor> {
  const where = `${graph.structure.definition.name}.${source}()`;
  if (!Array.isArray(results) || results.length !== seats.length)
    throw new TypeError(`${where} must return an entry for each of ${seats.length} agents, got ${show(results)}`);
  const parts = results.map((result) => graph.perRow(source, source === 'value' ? { value: result } : result, rows));
  const joined = Object.keys(parts[0]).map((name) => {
    const tensors = seats.map(({ id, actionSpace }, i) => {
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

function actionOf(graph: Tracer, rows: number, { at, actionSpace }: PlacedAgent): Tensor {
  return columns(graph.data('action', [rows, graph.structure.actionSpace.size]), at.action, actionSpace.size);
}

/** A minibatch of a rollout. `names` are the columns with one number for each agent. */
export function teamRolloutBatch(
  graph: Tracer,
  rows: number,
  seats: readonly PlacedAgent[],
  names: readonly string[],
): AgentView[] {
  return seats.map((seat, i) => ({
    ...Object.fromEntries(names.map((name) => [name, column(graph.data(name, [rows, seats.length]), i)])),
    ...viewOf(graph, rows, seat),
    action: actionOf(graph, rows, seat),
  }));
}

export function teamReplayBatch(graph: Tracer, rows: number, seats: readonly PlacedAgent[]): AgentTransitions[] {
  return seats.map((seat) => {
    const [now, next] = [viewOf(graph, rows, seat), viewOf(graph, rows, seat, ['nextObservation', 'nextActionMask'])];
    const goesOn = tf.sub(1, statusOf(graph, 'nextObservation', rows, seat, 'terminated'));
    return {
      ...now,
      action: actionOf(graph, rows, seat),
      reward: statusOf(graph, 'nextObservation', rows, seat, 'reward'),
      discount: tf.mul(graph.data('discount', [rows]), goesOn),
      nextObservation: next.observation,
      nextActionMask: next.actionMask,
      nextPresent: tf.maximum(next.present, tf.mul(now.present, goesOn)),
    };
  });
}
