// Nodes are for one observation. Here each that is not constant gets an axis in front, so a model takes any batch and
// its rows can't affect each other, whatever the algorithm does with its own first axis.

import { bytesOf } from '../../core/arrays.js';
import { type Shape, sameShape } from '../../engine/view.js';
import { type MapKind, type Node, type NodeOf, transpose } from '../node.js';
import { type Attributes, ELEMENT_TYPES, type ElementType, type Initializer, type OnnxNode } from './proto.js';

/** A tensor of the model. `shape` follows the batch's axis, and has the size of its node's. */
interface Value {
  name: string;
  type: ElementType;
  shape: Shape;
}

const LOGIC: readonly MapKind[] = ['Not', 'And', 'Or'];
const COMPARISONS: readonly MapKind[] = ['Equal', 'Less', 'LessOrEqual'];

/** 1 if the batch's axis can stand in for the first, as it can in most nodes. That saves reshaping. */
const spare = (shape: Shape, axis?: number): number => Number(shape[0] === 1 && axis !== 0);

const widened = (shape: Shape, rank: number): Shape => [...new Array<number>(rank - shape.length).fill(1), ...shape];

export class OnnxGraph {
  readonly nodes: OnnxNode[] = [];
  readonly initializers: Initializer[] = [];
  private readonly values = new Map<Node, Value>();
  /** The names of nodes and initializers by their content, so that none is written twice. */
  private readonly names = new Map<string, string>();

  /** `anyInput` gives the size of the batch. */
  constructor(private readonly anyInput: string) {}

  /** Each node's inputs must have been added before it. */
  add(node: Node): void {
    if (node.op !== 'constant') this.values.set(node, this.translate(node));
  }

  output(node: Node, { name, type, shape }: Value): void {
    this.nodes.push({ op: 'Identity', inputs: [this.batched(node, shape, type)], output: name, attributes: {} });
  }

  private named(content: string, prefix: string, create: (name: string) => void): string {
    const known = this.names.get(content);
    if (known) return known;
    const name = `${prefix}_${this.names.size}`;
    this.names.set(content, name);
    create(name);
    return name;
  }

  private emit(op: string, inputs: string[], attributes: Attributes = {}): string {
    const content = JSON.stringify([op, inputs, attributes]);
    return this.named(content, op, (output) => this.nodes.push({ op, inputs, output, attributes }));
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
    return this.named(content, 'constant', (name) => this.initializers.push({ name, type, shape, bytes }));
  }

  private integers(...values: number[]): string {
    return this.tensor(values, [values.length], 'int64');
  }

  /** A node in some shape and type. A constant comes without the batch's axis. */
  private plain(node: Node, shape = node.shape, type: ElementType = 'float'): string {
    if (node.op === 'constant') return this.tensor(node.values, shape, type);
    const value = this.values.get(node) as Value;
    const name = value.type === type ? value.name : this.emit('Cast', [value.name], { to: ELEMENT_TYPES[type] });
    return sameShape(value.shape, shape) ? name : this.emit('Reshape', [name, this.integers(-1, ...shape)]);
  }

  /** The same, with a constant repeated for each row. */
  private batched(node: Node, shape = node.shape, type: ElementType = 'float'): string {
    const name = this.plain(node, shape, type);
    if (node.op !== 'constant') return name;
    const rows = this.emit('Shape', [this.anyInput], { end: 1 });
    const whole = shape.length > 0 ? this.emit('Concat', [rows, this.integers(...shape)], { axis: 0 }) : rows;
    return this.emit('Expand', [name, whole]);
  }

  /** For an operation that broadcasts, one input with the batch's axis is enough. */
  private operand({ inputs }: Node, index: number, shape?: Shape, type?: ElementType): string {
    const needsBatch = index === 0 && inputs.every(({ op }) => op === 'constant');
    return needsBatch ? this.batched(inputs[index], shape, type) : this.plain(inputs[index], shape, type);
  }

  private translate(node: Exclude<Node, { op: 'constant' }>): Value {
    const { shape, inputs } = node;
    const [x] = inputs;
    const float = (name: string, skipped = 0): Value => ({ name, type: 'float', shape: shape.slice(skipped) });
    switch (node.op) {
      case 'refused':
        throw new Error(node.reason);
      case 'input':
        return float(node.name);
      case 'reshape':
        return this.values.get(x) as Value;
      case 'broadcast':
        return float(
          this.emit('Expand', [this.batched(x, widened(x.shape, shape.length)), this.integers(1, ...shape)]),
        );
      case 'transpose': {
        const skip = Number(shape[0] === 1 && node.order[0] === 0);
        const perm = [0, ...node.order.slice(skip).map((axis) => axis + 1 - skip)];
        return float(this.emit('Transpose', [this.batched(x, x.shape.slice(skip))], { perm }), skip);
      }
      case 'slice': {
        const { axis, start } = node;
        const skip = spare(shape, axis);
        const bounds = [start, start + shape[axis], axis + 1 - skip].map((value) => this.integers(value));
        return float(this.emit('Slice', [this.batched(x, x.shape.slice(skip)), ...bounds]), skip);
      }
      case 'concat': {
        const skip = spare(shape, node.axis);
        const pieces = inputs.map((piece) => this.batched(piece, piece.shape.slice(skip)));
        return float(this.emit('Concat', pieces, { axis: node.axis + 1 - skip }), skip);
      }
      case 'take': {
        const indices = inputs[1];
        if (x.op !== 'constant' && indices.op !== 'constant') {
          const places = this.plain(indices, [...indices.shape, 1], 'int64');
          return float(this.emit('GatherND', [this.plain(x), places], { batch_dims: 1 }));
        }
        if (x.op === 'constant')
          return float(this.emit('Gather', [this.plain(x), this.batched(indices, undefined, 'int64')]));
        return float(this.emit('Gather', [this.plain(x), this.plain(indices, undefined, 'int64')], { axis: 1 }));
      }
      case 'product': {
        const skip = shape.length === 2 && inputs[1].op === 'constant' ? spare(shape) : 0;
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
    const skip = spare(node.shape);
    const shape = node.shape.slice(skip);
    const names = node.inputs.map((x, i) => {
      const isBool = LOGIC.includes(kind) || (kind === 'Where' && i === 0);
      // A bias keeps its one axis, which is how runtimes recognise it.
      const isShort = i > 0 && x.op === 'constant' && x.shape.length < node.shape.length;
      const own = isShort ? x.shape : widened(x.shape, node.shape.length).slice(skip);
      return this.operand(node, i, own, isBool ? 'bool' : 'float');
    });
    if (kind === 'Trunc') return { name: this.emit('Cast', names, { to: ELEMENT_TYPES.int64 }), type: 'int64', shape };
    const type = LOGIC.includes(kind) || COMPARISONS.includes(kind) ? 'bool' : 'float';
    return { name: this.emit(kind, names, kind === 'Mod' ? { fmod: 1 } : {}), type, shape };
  }

  private reduce({ kind, inputs: [x], ...node }: NodeOf<'reduce'>): Value {
    const skip = spare(x.shape, node.axis);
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
    const { sides, strides, dilations, pads } = window;
    const skip = spare(shape);
    const given = this.batched(x, x.shape.slice(skip));
    const joined = skip ? given : this.emit('Reshape', [given, this.integers(-1, ...x.shape.slice(1))]);
    const images = this.emit('Transpose', [joined], { perm: [0, 3, 1, 2] });
    const after = pads.map((before, i) => {
      const reach = (shape[i + 1] - 1) * strides[i] + (sides[i] - 1) * dilations[i] + 1;
      return Math.max(0, reach - before - x.shape[i + 1]);
    });
    const attributes = { kernel_shape: sides, strides, pads: [...pads, ...after] };
    let result: string;
    if (kind === 'max' || kind === 'mean')
      result = this.emit(kind === 'max' ? 'MaxPool' : 'AveragePool', [images], attributes);
    else {
      const group = kind === 'depthwise' ? x.shape[3] : 1;
      const turned = transpose(filter, kind === 'depthwise' ? [2, 3, 0, 1] : [3, 2, 0, 1]);
      const weights = this.plain(turned, [shape[3], x.shape[3] / group, ...sides]);
      result = this.emit('Conv', [images, weights], { ...attributes, dilations, group });
    }
    const back = this.emit('Transpose', [result], { perm: [0, 2, 3, 1] });
    const name = skip ? back : this.emit('Reshape', [back, this.integers(-1, ...shape)]);
    return { name, type: 'float', shape: shape.slice(skip) };
  }
}
