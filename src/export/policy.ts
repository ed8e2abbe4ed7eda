// Translates an agent's deterministic policy into nodes, from the environment's observations to the environment's
// actions.

import { ActionScale } from '../agent/acting/action-scale.js';
import { traceAct } from '../agent/acting/actor.js';
import type { Agent } from '../agent/agent.js';
import { type Learner, splitOperand } from '../agent/learning/learner.js';
import { allFinite } from '../agent/member/state.js';
import { lengthOf } from '../core/arrays.js';
import { sum } from '../core/statistics.js';
import { leafShape } from '../data/columns.js';
import { type KernelTrace, type Recorded, tf } from '../engine/index.js';
import { Unsupported } from '../engine/view.js';
import { type HasSpaces, spaceFromData } from '../env/space-data.js';
import { type LeafSpace, leavesOf, maskSize, type Space } from '../env/spaces.js';
import { placedAgentsOf } from '../env/team.js';
import { lower } from './lower/index.js';
import {
  concat,
  filled,
  input,
  type Node,
  type NodeOf,
  reshape,
  slice,
  topologicalOrder,
  unsupported,
} from './node.js';

type Input = NodeOf<'input'>;

/** A leaf of an action space, with its output and that output's name, and its mask if it is discrete. */
export interface PolicyAction {
  space: LeafSpace;
  name: string;
  node: Node;
  mask: Input | undefined;
}

/** The inputs and the action of a single agent, or of one agent of a team. */
export interface PolicyAgent extends HasSpaces {
  id: string | undefined;
  /** The space of one frame, if observations are frame stacks. */
  frameSpace: Space | undefined;
  /** One input for each leaf of the observation space. */
  observations: Input[];
  /** The input that says whether the agent acts in this step. Undefined unless an action depends on it. */
  present: Input | undefined;
  actions: PolicyAction[];
}

export interface Policy {
  algorithm: string;
  frames: number;
  agents: PolicyAgent[];
  /** The recurrent state, as one vector that is zeros at the start of an episode. */
  memory: { before: Input; after: Node } | undefined;
  /** All nodes, each after its inputs. */
  nodes: Node[];
  /** The node for an operand of another trace of the same agent, such as its observation or its recurrent state. */
  operandNode(name: string, tensor: Recorded): Node;
}

/** The name of an input or output. In a team, each agent has its own. */
function nameFor(name: string, id: string | undefined): string {
  return id === undefined ? name : `${name}.${id}`;
}

/** Each leaf of a space, with its path of keys after `name`. */
function namedLeaves(name: string, space: Space): [string, LeafSpace][] {
  if (space.kind !== 'Dict' && space.kind !== 'Tuple') return [[name, space]];
  return Object.entries(space.spaces).flatMap(([key, part]) => namedLeaves(`${name}.${key}`, part));
}

function leafInputs(name: string, space: Space): Input[] {
  return namedLeaves(name, space).map(([path, leaf]) => input(path, leafShape(leaf)));
}

function concatAsRow(parts: readonly Node[]): Node {
  const flat = parts.map((part) => reshape(part, [1, lengthOf(part.shape)]));
  return concat(flat, 1);
}

function cannotExport({ definition }: Learner, reason: string): Error {
  return new Error(`exportPolicy: to act, this ${definition.name} agent uses ${reason}, which can't be exported`);
}

/** Traces deterministic acting. The trace has an output for each leaf of each agent's action, named by its index. */
function traceActing(learner: Learner, agents: readonly HasSpaces[]): KernelTrace {
  const leaves = agents.flatMap(({ actionSpace }) => leavesOf(actionSpace));
  const sizes = leaves.map(({ size }) => size);
  try {
    return learner.record((tracer) => {
      const actions = tf.split(tf.reshape(traceAct(tracer, 1, true).action, [1, -1]), sizes, 1);
      return Object.fromEntries(leaves.map((leaf, i) => [i, new ActionScale(leaf).traceToEnv(actions[i])]));
    });
  } catch (error) {
    throw error instanceof Unsupported ? cannotExport(learner, error.message) : error;
  }
}

/** The recurrent states that the actions depend on, in this step or a later one. A critic's LSTM is not among them. */
function statesNeeded(trace: KernelTrace, operandNode: (name: string, tensor: Recorded) => Node): string[] {
  const nodeOf = lower(trace, operandNode);
  const roots = [...trace.outputs.values()].map(nodeOf);
  const needed: string[] = [];
  for (;;) {
    const read = new Set(topologicalOrder(roots));
    const found = [...trace.updates].find(
      ([name]) => !needed.includes(name) && read.has(nodeOf(trace.operands.get(name) as Recorded)),
    );
    if (!found) return needed;
    needed.push(found[0]);
    roots.push(nodeOf(found[1]));
  }
}

export function policyOf({ learner, state }: Agent<unknown>): Policy {
  const { frames, networks } = state;
  const single = frames && { observationSpace: spaceFromData(frames.space), actionSpace: learner.actionSpace };
  const frameAgents = single && (learner.team ? placedAgentsOf(single) : [single]);
  const agents = (learner.team ?? [learner]).map(({ observationSpace, actionSpace }, i) => {
    const id = learner.team?.[i].id;
    return {
      id,
      observationSpace,
      actionSpace,
      frameSpace: frameAgents?.[i].observationSpace,
      observations: leafInputs(nameFor('observation', id), observationSpace),
      actions: namedLeaves(nameFor('', id), actionSpace).map(([path, space]) => ({
        space,
        name: `action${path}`,
        mask: space.kind === 'Box' ? undefined : input(`action_mask${path}`, [maskSize(space)]),
      })),
      present: id === undefined ? undefined : input(nameFor('present', id), []),
    };
  });
  const diverged = Object.keys(networks).find((name) => !allFinite(networks[name].weights));
  if (diverged) throw new Error(`exportPolicy: the weights of the agent's ${diverged} network are not finite`);

  const trace = traceActing(learner, agents);
  const operandNode = (operand: string, { shape }: Recorded): Node => {
    if (operand === 'data/actionMask')
      return concatAsRow(agents.flatMap(({ actions }) => actions).flatMap(({ mask }) => mask ?? []));
    // The two zeros stand for the rest of a team agent's status: its last reward and whether it ended, which `act` is
    // not given.
    if (operand === 'data/observation')
      return concatAsRow(
        agents.flatMap(({ observations, present }) => [...observations, ...(present ? [present, filled(0, [2])] : [])]),
      );
    const [source, name] = splitOperand(operand);
    if (source === 'target') return unsupported(`the missing target of the network "${name}"`, shape);
    return unsupported('noise even when deterministic is true', shape);
  };

  const states = statesNeeded(trace, operandNode);
  const sizes = states.map((name) => lengthOf((trace.operands.get(name) as Recorded).shape));
  const before = input('memory', [sum(sizes)]);
  const operandOrState = (name: string, tensor: Recorded): Node => {
    const i = states.indexOf(name);
    return i < 0
      ? operandNode(name, tensor)
      : reshape(slice(before, 0, sum(sizes.slice(0, i)), sizes[i]), tensor.shape);
  };
  const nodeOf = lower(trace, operandOrState);
  const next = states.map((name) => nodeOf(trace.updates.get(name) as Recorded));
  const memory = next.length > 0 ? { before, after: reshape(concatAsRow(next), before.shape) } : undefined;
  const actions = [...trace.outputs.values()].map(nodeOf);
  const nodes = topologicalOrder(memory ? [...actions, memory.after] : actions);
  for (const node of nodes) if (node.op === 'unsupported') throw cannotExport(learner, node.reason);
  return {
    algorithm: state.algorithm,
    frames: frames?.count ?? 1,
    agents: agents.map(({ present, ...agent }) => ({
      ...agent,
      present: present && nodes.includes(present) ? present : undefined,
      actions: agent.actions.map((leaf) => ({ ...leaf, node: actions.shift() as Node })),
    })),
    memory,
    nodes,
    operandNode: operandOrState,
  };
}
