import { show } from '../../core/text.js';
import { leavesOf } from '../../env/spaces.js';
import { packageVersion } from '../../storage/package.js';
import type { Node, NodeOf } from '../node.js';
import type { Policy, PolicyAction, PolicyAgent } from '../policy.js';
import { OnnxGraph } from './graph.js';
import { encodeModel, type Port } from './proto.js';

function portOf(node: NodeOf<'input'> | undefined, doc: string): Port[] {
  return node ? [{ name: node.name, type: 'float', shape: node.shape, doc }] : [];
}

function inputsOf({ observationSpace, observations, actions, present }: PolicyAgent): Port[] {
  return [
    ...leavesOf(observationSpace).flatMap((leaf, i) => portOf(observations[i], `${leaf}, not normalised`)),
    ...actions.flatMap(({ mask }) => portOf(mask, '1 for a legal choice, 0 for an illegal one')),
    ...portOf(present, '1 if the agent acts in this step, or else 0'),
  ];
}

function outputOf({ space, name, node }: PolicyAction): Port & { node: Node } {
  return {
    name,
    type: space.kind === 'Box' ? 'float' : 'int64',
    shape: space.kind === 'Discrete' ? [] : [space.size],
    doc: String(space),
    node,
  };
}

export function onnxOf({ algorithm, frames, agents, memory, nodes }: Policy): Uint8Array {
  const inputs = [
    ...agents.flatMap(inputsOf),
    ...portOf(memory?.before, "Zeros in an episode's first step, and then the last next_memory"),
  ];
  const outputs = agents.flatMap(({ actions }) => actions.map(outputOf));
  for (const [side, ports] of Object.entries<Port[]>({ inputs, outputs })) {
    const repeated = ports.find(({ name }, i) => ports.findIndex((other) => other.name === name) < i);
    if (repeated)
      throw new Error(`exportPolicy: two ${side} would be named ${show(repeated.name)}. Rename the key that has a dot`);
  }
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
