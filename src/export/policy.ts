// An agent's deterministic acting, from the environment's observations to the environment's actions, as nodes.

import { ActionScale } from '../agent/acting/action-scale.js';
import { traceAct } from '../agent/acting/actor.js';
import type { Agent } from '../agent/agent.js';
import { type Learner, splitOperand } from '../agent/learning/learner.js';
import { allFinite } from '../agent/member/state.js';
import { lengthOf } from '../core/arrays.js';
import { sum } from '../core/statistics.js';
import { type KernelTrace, type Recorded, tf } from '../engine/index.js';
import { Unsupported } from '../engine/view.js';
import { type HasSpaces, spaceFromData } from '../env/space-data.js';
import { maskSize, type Space } from '../env/spaces.js';
import { placedAgentsOf } from '../env/team.js';
import { lower } from './lower/index.js';
import { concat, filled, inOrder, input, type Node, type NodeOf, refused, reshape, slice } from './node.js';

type Input = NodeOf<'input'>;

/** The agent, or one agent of a team. */
export interface PolicySeat extends HasSpaces {
  id: string | undefined;
  /** Of one frame, where observations are stacks. */
  frameSpace: Space | undefined;
  /** One for each leaf of the observation space. */
  observations: Input[];
  mask: Input | undefined;
  /** Whether the agent acts in this step. Only there if an action depends on it. */
  present: Input | undefined;
  action: Node;
}

export interface Policy {
  algorithm: string;
  frames: number;
  seats: PolicySeat[];
  /** All that is carried through an episode, in one vector that starts as zeros. */
  memory: { before: Input; after: Node } | undefined;
  /** Each after its inputs. */
  nodes: Node[];
}

/** The name of an input or output. In a team, each agent has its own. */
export function nameFor(name: string, id: string | undefined): string {
  return id === undefined ? name : `${name}.${id}`;
}

function leafInputs(name: string, space: Space): Input[] {
  if (space.kind === 'Dict' || space.kind === 'Tuple')
    return Object.entries(space.spaces).flatMap(([key, part]) => leafInputs(`${name}.${key}`, part));
  return [input(name, space.kind === 'Box' ? space.shape : space.kind === 'Discrete' ? [] : [space.size])];
}

function row(parts: readonly Node[]): Node {
  const flat = parts.map((part) => reshape(part, [1, lengthOf(part.shape)]));
  return concat(flat, 1);
}

function cannotExport({ definition }: Learner, reason: string): Error {
  return new Error(`exportPolicy: to act, this ${definition.name} agent uses ${reason}, which can't be exported`);
}

/** The outputs are each seat's action, named by its position. */
function recordActing(learner: Learner, seats: readonly HasSpaces[]): KernelTrace {
  const sizes = seats.map(({ actionSpace }) => actionSpace.size);
  try {
    return learner.record((graph) => {
      const actions = tf.split(tf.reshape(traceAct(graph, 1, true).action, [1, -1]), sizes, 1);
      return Object.fromEntries(
        seats.map(({ actionSpace }, i) => [i, new ActionScale(actionSpace).traceToEnv(actions[i])]),
      );
    });
  } catch (error) {
    throw error instanceof Unsupported ? cannotExport(learner, error.message) : error;
  }
}

/** The states that the actions depend on, now or in a later step. A critic's LSTM is not among them. */
function statesNeeded(recording: KernelTrace, operandNode: (name: string, tensor: Recorded) => Node): string[] {
  const nodeOf = lower(recording, operandNode);
  const roots = [...recording.outputs.values()].map(nodeOf);
  const needed: string[] = [];
  for (;;) {
    const read = new Set(inOrder(roots));
    const found = [...recording.updates].find(
      ([name]) => !needed.includes(name) && read.has(nodeOf(recording.operands.get(name) as Recorded)),
    );
    if (!found) return needed;
    needed.push(found[0]);
    roots.push(nodeOf(found[1]));
  }
}

export function policyOf({ learner, state }: Agent<unknown>): Policy {
  const { frames, networks } = state;
  const single = frames && { observationSpace: spaceFromData(frames.space), actionSpace: learner.actionSpace };
  const frameSeats = single && (learner.team ? placedAgentsOf(single) : [single]);
  const seats = (learner.team ?? [learner]).map(({ observationSpace, actionSpace }, i) => {
    const id = learner.team?.[i].id;
    return {
      id,
      observationSpace,
      actionSpace,
      frameSpace: frameSeats?.[i].observationSpace,
      observations: leafInputs(nameFor('observation', id), observationSpace),
      mask: maskSize(actionSpace) > 0 ? input(nameFor('action_mask', id), [maskSize(actionSpace)]) : undefined,
      present: id === undefined ? undefined : input(nameFor('present', id), []),
    };
  });
  const diverged = Object.keys(networks).find((name) => !allFinite(networks[name].weights));
  if (diverged) throw new Error(`exportPolicy: the weights of the agent's ${diverged} network are not finite`);

  const recording = recordActing(learner, seats);
  const operandNode = (operand: string, { shape }: Recorded): Node => {
    if (operand === 'data/actionMask') return row(seats.flatMap(({ mask }) => mask ?? []));
    // The rest of an agent's status is its last reward and whether it ended, which `act` is not told.
    if (operand === 'data/observation')
      return row(
        seats.flatMap(({ observations, present }) => [...observations, ...(present ? [present, filled(0, [2])] : [])]),
      );
    const [source, name] = splitOperand(operand);
    if (source === 'target') return refused(`the missing target of the network "${name}"`, shape);
    return refused('noise even when deterministic is true', shape);
  };

  const states = statesNeeded(recording, operandNode);
  const sizes = states.map((name) => lengthOf((recording.operands.get(name) as Recorded).shape));
  const before = input('memory', [sum(sizes)]);
  const nodeOf = lower(recording, (name, tensor) => {
    const i = states.indexOf(name);
    return i < 0
      ? operandNode(name, tensor)
      : reshape(slice(before, 0, sum(sizes.slice(0, i)), sizes[i]), tensor.shape);
  });
  const next = states.map((name) => nodeOf(recording.updates.get(name) as Recorded));
  const memory = next.length > 0 ? { before, after: reshape(row(next), before.shape) } : undefined;
  const actions = [...recording.outputs.values()].map(nodeOf);
  const nodes = inOrder(memory ? [...actions, memory.after] : actions);
  for (const node of nodes) if (node.op === 'refused') throw cannotExport(learner, node.reason);
  return {
    algorithm: state.algorithm,
    frames: frames?.count ?? 1,
    seats: seats.map(({ present, ...seat }, i) => ({
      ...seat,
      present: present && nodes.includes(present) ? present : undefined,
      action: actions[i],
    })),
    memory,
    nodes,
  };
}
