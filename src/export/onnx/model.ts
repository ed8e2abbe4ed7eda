import { show } from '../../core/text.js';
import { leavesOf } from '../../env/spaces.js';
import { packageVersion } from '../../storage/package.js';
import type { Node, NodeOf } from '../node.js';
import { nameFor, type Policy, type PolicyAgent } from '../policy.js';
import { OnnxGraph } from './graph.js';
import { encodeModel, type Port } from './proto.js';

function portOf(node: NodeOf<'input'> | undefined, doc: string): Port[] {
  return node ? [{ name: node.name, type: 'float', shape: node.shape, doc }] : [];
}

function inputsOf({ observationSpace, observations, mask, present }: PolicyAgent): Port[] {
  return [
    ...leavesOf(observationSpace).flatMap((leaf, i) => portOf(observations[i], `${leaf}, not normalised`)),
    ...portOf(mask, '1 for a legal choice, 0 for an illegal one'),
    ...portOf(present, '1 if the agent acts in this step, or else 0'),
  ];
}

function actionOf({ id, actionSpace, action }: PolicyAgent): Port & { node: Node } {
  return {
    name: nameFor('action', id),
    type: actionSpace.kind === 'Box' ? 'float' : 'int64',
    shape: actionSpace.kind === 'Discrete' ? [] : [actionSpace.size],
    doc: String(actionSpace),
    node: action,
  };
}

export function onnxOf({ algorithm, frames, agents, memory, nodes }: Policy): Uint8Array {
  const inputs = [
    ...agents.flatMap(inputsOf),
    ...portOf(memory?.before, "Zeros in an episode's first step, and then the last next_memory"),
  ];
  const repeated = inputs.find(({ name }, i) => inputs.findIndex((other) => other.name === name) < i);
  if (repeated)
    throw new Error(`exportPolicy: two inputs would be named ${show(repeated.name)}. Rename the key that has a dot`);
  const outputs = agents.map(actionOf);
  if (memory) {
    const { after } = memory;
    outputs.push({
      name: 'next_memory',
      type: 'float',
      shape: after.shape,
      doc: "The next step's memory",
      node: after,
    });
  }
  const graph = new OnnxGraph(inputs[0].name);
  for (const node of nodes) graph.add(node);
  for (const output of outputs) graph.output(output.node, output);
  return encodeModel({
    version: packageVersion(),
    metadata: { algorithm, frame_stack: String(frames) },
    inputs,
    outputs,
    nodes: graph.nodes,
    initializers: graph.initializers,
  });
}
