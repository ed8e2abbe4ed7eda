// Translates nodes to an ONNX graph. A node describes one observation, so every non-constant node gets a leading batch
// axis here. A model then takes any batch size, and its rows can't affect each other, whatever the algorithm does with
// its own first axis.

import { bytesOf } from '../../core/arrays.js';
import { type Shape, sameShape } from '../../engine/view.js';
import { type MapKind, type Node, type NodeOf, transpose } from '../node.js';
import { type Attributes, ELEMENT_TYPES, type ElementType, type Initializer, type OnnxNode } from './proto.js';

/** A tensor of the model. `shape` leaves out the batch axis, and has as many elements as the node's shape. */
interface Value {
  name: string;
  type: ElementType;
  shape: Shape;
}

const LOGIC: readonly MapKind[] = ['Not', 'And', 'Or'];
const COMPARISONS: readonly MapKind[] = ['Equal', 'Less', 'LessOrEqual'];

/**
 * 1 if the batch axis can replace a node's first axis, which saves a reshape, or else 0. It can if that axis has length
 * 1 and is not the `axis` operated on, as in most nodes.
 */
const mergedAxes = (shape: Shape, axis?: number): number => Number(shape[0] === 1 && axis !== 0);

const padToRank = (shape: Shape, rank: number): Shape => [...new Array<number>(rank - shape.length).fill(1), ...shape];

export class OnnxGraph {
  readonly nodes: OnnxNode[] = [];
  readonly initializers: Initializer[] = [];
  private readonly values = new Map<Node, Value>();
  /** The names of nodes and initializers by their content, so that none is written twice. */
  private readonly names = new Map<string, string>();

  /** `anyInput` names an input of the model, from which the batch size is read. */
  constructor(private readonly anyInput: string) {}

  /** Each node's inputs must have been added before it. */
  add(node: Node): void {
    if (node.op !== 'constant') this.values.set(node, this.translate(node));
  }

  output(node: Node, { name, type, shape }: Value): void {
    this.nodes.push({ op: 'Identity', inputs: [this.batched(node, shape, type)], output: name, attributes: {} });
  }

  private intern(content: string, prefix: string, create: (name: string) => void): string {
    const known = this.names.get(content);
    if (known) return known;
    const name = `${prefix}_${this.names.size}`;
    this.names.set(content, name);
    create(name);
    return name;
  }

  private emit(op: string, inputs: string[], attributes: Attributes = {}): string {
    const content = JSON.stringify([op, inputs, attributes]);
    return this.intern(content, op, (output) => this.nodes.push({ op, inputs, output, attributes }));
  }

  private tensor(values: ArrayLike<number>, shape: Shape, type: ElementType): string {
    const bytes = bytesOf(
      type === 'int64'
        ? BigInt64Array.from(Array.from(values), (value) => BigInt(Math.trunc(value)))
        : type === 'bool'
          ? Uint8Array.from(values, (value) => Number(value !== 0))
          : new Float32Array(values),
    );
    const content = `${type} ${shape} ${Buffer.from(bytes).toString('latin1')}`;
    return this.intern(content, 'constant', (name) => this.initializers.push({ name, type, shape, bytes }));
  }

  private integers(...values: number[]): string {
    return this.tensor(values, [values.length], 'int64');
  }

  /** The name of a tensor that holds `node` in the given shape and type. A constant has no batch axis. */
  private nameOf(node: Node, shape = node.shape, type: ElementType = 'float'): string {
    if (node.op === 'constant') return this.tensor(node.values, shape, type);
    const value = this.values.get(node) as Value;
    const name = value.type === type ? value.name : this.emit('Cast', [value.name], { to: ELEMENT_TYPES[type] });
    return sameShape(value.shape, shape) ? name : this.emit('Reshape', [name, this.integers(-1, ...shape)]);
  }

  /** Like `nameOf`, but a constant is repeated for each row of the batch. */
  private batched(node: Node, shape = node.shape, type: ElementType = 'float'): string {
    const name = this.nameOf(node, shape, type);
    if (node.op !== 'constant') return name;
    const rows = this.emit('Shape', [this.anyInput], { end: 1 });
    const fullShape = shape.length > 0 ? this.emit('Concat', [rows, this.integers(...shape)], { axis: 0 }) : rows;
    return this.emit('Expand', [name, fullShape]);
  }

  /** The name of an input of a broadcasting operation, for which one input with the batch axis is enough. */
  private operand({ inputs }: Node, index: number, shape?: Shape, type?: ElementType): string {
    const needsBatch = index === 0 && inputs.every(({ op }) => op === 'constant');
    return needsBatch ? this.batched(inputs[index], shape, type) : this.nameOf(inputs[index], shape, type);
  }

  private translate(node: Exclude<Node, { op: 'constant' }>): Value {
    const { shape, inputs } = node;
    const [x] = inputs;
    const float = (name: string, skipped = 0): Value => ({ name, type: 'float', shape: shape.slice(skipped) });
    switch (node.op) {
      case 'unsupported':
        throw new Error(node.reason);
      case 'input':
        return float(node.name);
      case 'reshape':
        return this.values.get(x) as Value;
      case 'broadcast':
        return float(
          this.emit('Expand', [this.batched(x, padToRank(x.shape, shape.length)), this.integers(1, ...shape)]),
        );
      case 'transpose': {
        const skip = Number(shape[0] === 1 && node.order[0] === 0);
        const perm = [0, ...node.order.slice(skip).map((axis) => axis + 1 - skip)];
        return float(this.emit('Transpose', [this.batched(x, x.shape.slice(skip))], { perm }), skip);
      }
      case 'slice': {
        const { axis, start } = node;
        const skip = mergedAxes(shape, axis);
        const bounds = [start, start + shape[axis], axis + 1 - skip].map((value) => this.integers(value));
        return float(this.emit('Slice', [this.batched(x, x.shape.slice(skip)), ...bounds]), skip);
      }
      case 'concat': {
        const skip = mergedAxes(shape, node.axis);
        const parts = inputs.map((part) => this.batched(part, part.shape.slice(skip)));
        return float(this.emit('Concat', parts, { axis: node.axis + 1 - skip }), skip);
      }
      case 'take': {
        const indices = inputs[1];
        if (x.op !== 'constant' && indices.op !== 'constant') {
          const positions = this.nameOf(indices, [...indices.shape, 1], 'int64');
          return float(this.emit('GatherND', [this.nameOf(x), positions], { batch_dims: 1 }));
        }
        if (x.op === 'constant')
          return float(this.emit('Gather', [this.nameOf(x), this.batched(indices, undefined, 'int64')]));
        return float(this.emit('Gather', [this.nameOf(x), this.nameOf(indices, undefined, 'int64')], { axis: 1 }));
      }
      case 'product': {
        const skip = shape.length === 2 && inputs[1].op === 'constant' ? mergedAxes(shape) : 0;
        return float(this.emit('MatMul', [this.operand(node, 0, x.shape.slice(skip)), this.operand(node, 1)]), skip);
      }
      case 'map':
        return this.map(node);
      case 'reduce':
        return this.reduce(node);
      case 'window':
        return this.window(node);
    }
  }

  private map(node: NodeOf<'map'>): Value {
    const { kind } = node;
    const skip = mergedAxes(node.shape);
    const shape = node.shape.slice(skip);
    const names = node.inputs.map((x, i) => {
      const isBool = LOGIC.includes(kind) || (kind === 'Where' && i === 0);
      // A bias keeps its one axis, which is how runtimes recognise it.
      const isBias = i > 0 && x.op === 'constant' && x.shape.length < node.shape.length;
      const inputShape = isBias ? x.shape : padToRank(x.shape, node.shape.length).slice(skip);
      return this.operand(node, i, inputShape, isBool ? 'bool' : 'float');
    });
    if (kind === 'Trunc') return { name: this.emit('Cast', names, { to: ELEMENT_TYPES.int64 }), type: 'int64', shape };
    const type = LOGIC.includes(kind) || COMPARISONS.includes(kind) ? 'bool' : 'float';
    return { name: this.emit(kind, names, kind === 'Mod' ? { fmod: 1 } : {}), type, shape };
  }

  private reduce({ kind, inputs: [x], ...node }: NodeOf<'reduce'>): Value {
    const skip = mergedAxes(x.shape, node.axis);
    const [from, axis, shape] = [this.batched(x, x.shape.slice(skip)), node.axis + 1 - skip, node.shape.slice(skip)];
    if (kind === 'ArgMax' || kind === 'ArgMin')
      return { name: this.emit(kind, [from], { axis }), type: 'int64', shape };
    // In this opset, only the sum takes its axes as an input.
    const name =
      kind === 'Sum'
        ? this.emit('ReduceSum', [from, this.integers(axis)])
        : this.emit(`Reduce${kind}`, [from], { axes: [axis] });
    return { name, type: 'float', shape };
  }

  private window({ kind, window, shape, inputs: [x, filter] }: NodeOf<'window'>): Value {
    const { size, strides, dilations, pads } = window;
    const skip = mergedAxes(shape);
    const given = this.batched(x, x.shape.slice(skip));
    const flattened = skip ? given : this.emit('Reshape', [given, this.integers(-1, ...x.shape.slice(1))]);
    const images = this.emit('Transpose', [flattened], { perm: [0, 3, 1, 2] });
    const after = pads.map((before, i) => {
      const extent = (shape[i + 1] - 1) * strides[i] + (size[i] - 1) * dilations[i] + 1;
      return Math.max(0, extent - before - x.shape[i + 1]);
    });
    const attributes = { kernel_shape: size, strides, pads: [...pads, ...after] };
    let result: string;
    if (kind === 'max' || kind === 'mean')
      result = this.emit(kind === 'max' ? 'MaxPool' : 'AveragePool', [images], attributes);
    else {
      const group = kind === 'depthwise' ? x.shape[3] : 1;
      const onnxFilter = transpose(filter, kind === 'depthwise' ? [2, 3, 0, 1] : [3, 2, 0, 1]);
      const weights = this.nameOf(onnxFilter, [shape[3], x.shape[3] / group, ...size]);
      result = this.emit('Conv', [images, weights], { ...attributes, dilations, group });
    }
    const channelsLast = this.emit('Transpose', [result], { perm: [0, 2, 3, 1] });
    const name = skip ? channelsLast : this.emit('Reshape', [channelsLast, this.integers(-1, ...shape)]);
    return { name, type: 'float', shape: shape.slice(skip) };
  }
}
