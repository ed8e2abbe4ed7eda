// Generates straight-line JavaScript from nodes, on arrays that are allocated once.

import { bytesOf, lengthOf } from '../../core/arrays.js';
import { collapse, denseStrides, type Shape } from '../../engine/view.js';
import { broadcastStrides, inputIndexing, type MapKind, type Node, type NodeOf } from '../node.js';

const math =
  (name: string) =>
  (...args: string[]): string =>
    `Math.${name}(${args.join(', ')})`;
const infix = (operator: string) => (a: string, b: string) => `${a} ${operator} ${b}`;
const predicate = (operator: string) => (a: string, b: string) => `${a} ${operator} ${b} ? 1 : 0`;

const FORMULAS: Record<MapKind, (...args: string[]) => string> = {
  Neg: (x) => `-${x}`,
  Abs: math('abs'),
  Sign: math('sign'),
  Round: (x) => `roundToEven(${x})`,
  Floor: math('floor'),
  Ceil: math('ceil'),
  Trunc: (x) => `${x} | 0`,
  Sqrt: math('sqrt'),
  Reciprocal: (x) => `1 / ${x}`,
  Exp: math('exp'),
  Log: math('log'),
  Not: (x) => `${x} ? 0 : 1`,
  Sin: math('sin'),
  Cos: math('cos'),
  Tan: math('tan'),
  Sinh: math('sinh'),
  Cosh: math('cosh'),
  Tanh: math('tanh'),
  Atanh: math('atanh'),
  Erf: (x) => `erf(${x})`,
  Relu: (x) => `Math.max(${x}, 0)`,
  Elu: (x) => `${x} > 0 ? ${x} : Math.expm1(${x})`,
  Selu: (x) => `${x} > 0 ? 1.0507009873554805 * ${x} : 1.7580993408473768 * Math.expm1(${x})`,
  Sigmoid: (x) => `1 / (1 + Math.exp(-${x}))`,
  Softplus: (x) => `Math.max(${x}, 0) + Math.log1p(Math.exp(-Math.abs(${x})))`,
  Add: infix('+'),
  Sub: infix('-'),
  Mul: infix('*'),
  Div: infix('/'),
  Mod: infix('%'),
  Pow: infix('**'),
  Max: math('max'),
  Min: math('min'),
  Equal: predicate('==='),
  Less: predicate('<'),
  LessOrEqual: predicate('<='),
  And: predicate('&&'),
  Or: predicate('||'),
  Where: (condition, a, b) => `${condition} ? ${a} : ${b}`,
};

const COMBINE = { Sum: 'Add', Mean: 'Add', Prod: 'Mul', Max: 'Max', Min: 'Min' } as const;

/** How a loop indexes one array. */
interface Indexing {
  strides: Shape;
  offset?: number;
}

/** Generates nested loops over `shape`. `body` gets the index expression for each array. */
function loops(shape: Shape, indexings: readonly Indexing[], body: (indices: string[]) => string): string {
  const strides = indexings.map((indexing) => indexing.strides);
  const axes = collapse(shape, strides).filter(({ length }) => length > 1);
  const indices = indexings.map(({ offset }, array) => {
    const steps = axes.map((axis, i) => ({ stride: axis.strides[array], counter: `i${i}` }));
    const terms = steps.flatMap(({ stride, counter }) =>
      stride === 0 ? [] : stride === 1 ? counter : `${counter} * ${stride}`,
    );
    return [...terms, ...(offset ? [offset] : [])].join(' + ') || '0';
  });
  return axes.map(({ length }, i) => `for (let i${i} = 0; i${i} < ${length}; i${i}++) `).join('') + body(indices);
}

export class ForwardPass {
  /** The declarations of the arrays. Constants are views of one array named `weights`. */
  readonly declarations: string[] = [];
  readonly statements: string[] = [];
  readonly weights: Uint8Array[] = [];
  private weightCount = 0;
  private readonly arrays = new Map<Node | string, string>();

  /** Each node's inputs must have been added before it. */
  add(node: Node): void {
    this.statements.push(...this.translate(node));
  }

  /** The name of the array that holds a node. */
  arrayOf(node: Node): string {
    if (node.op === 'reshape') return this.arrayOf(node.inputs[0]);
    const size = lengthOf(node.shape);
    // Constants are deduplicated by content, since the agents of a team may share a network.
    const key = node.op === 'constant' ? Buffer.from(bytesOf(node.values)).toString('latin1') : node;
    let name = this.arrays.get(key);
    if (name) return name;
    if (node.op === 'constant') {
      name = this.declare(`weights.subarray(${this.weightCount}, ${this.weightCount + size})`);
      this.weights.push(bytesOf(node.values));
      this.weightCount += size;
    } else name = this.declare(`new Float32Array(${size})`);
    this.arrays.set(key, name);
    return name;
  }

  private declare(value: string): string {
    const name = `t${this.declarations.length}`;
    this.declarations.push(`const ${name} = ${value};`);
    return name;
  }

  private translate(node: Node): string[] {
    const { shape, inputs } = node;
    const dense = { strides: denseStrides(shape) };
    const arrays = (): string[] => [node, ...inputs].map((each) => this.arrayOf(each));
    switch (node.op) {
      case 'unsupported':
        throw new Error(node.reason);
      case 'input':
      case 'constant':
      case 'reshape':
        return [];
      case 'broadcast':
      case 'transpose':
      case 'slice': {
        const [out, x] = arrays();
        return [loops(shape, [dense, inputIndexing(node)], ([to, from]) => `${out}[${to}] = ${x}[${from}];`)];
      }
      case 'concat': {
        const [out, ...parts] = arrays();
        let start = 0;
        return inputs.map((part, i) => {
          const indexings = [
            { ...dense, offset: start * dense.strides[node.axis] },
            { strides: denseStrides(part.shape) },
          ];
          start += part.shape[node.axis];
          return loops(part.shape, indexings, ([to, from]) => `${out}[${to}] = ${parts[i]}[${from}];`);
        });
      }
      case 'map': {
        const indexings = inputs.map((x) => ({ strides: broadcastStrides(x.shape, shape) }));
        const element = (x: Node, index: string): string =>
          x.op === 'constant' && x.values.length === 1 ? `(${x.values[0]})` : `${this.arrayOf(x)}[${index}]`;
        const body = ([to, ...from]: string[]): string =>
          `${this.arrayOf(node)}[${to}] = ${FORMULAS[node.kind](...inputs.map((x, i) => element(x, from[i])))};`;
        return [loops(shape, [dense, ...indexings], body)];
      }
      case 'reduce':
        return [this.reduce(node)];
      case 'take':
        return [`take(${arrays().join(', ')});`];
      case 'product':
        return [`product(${[...arrays(), ...inputs[0].shape.slice(-2), shape.at(-1)].join(', ')});`];
      case 'window': {
        const { kind, window } = node;
        const from = inputs[0].shape;
        const patch = `new Float32Array(${lengthOf(window.size) * from[3]})`;
        const geometry = this.declare(`{ ...${JSON.stringify({ ...window, from, to: shape })}, patch: ${patch} }`);
        if (kind === 'max' || kind === 'mean') return [`pool(${[...arrays(), kind === 'max', geometry].join(', ')});`];
        return [`${kind}(${[...arrays(), geometry].join(', ')});`];
      }
    }
  }

  private reduce(node: NodeOf<'reduce'>): string {
    const { kind, axis, shape, inputs } = node;
    const [out, x] = [this.arrayOf(node), this.arrayOf(inputs[0])];
    const [length, strides] = [inputs[0].shape[axis], denseStrides(inputs[0].shape)];
    return loops(shape, [{ strides: denseStrides(shape) }, { strides }], ([to, from]) => {
      const at = (index: string): string => `${x}[${from} + ${index} * ${strides[axis]}]`;
      const [first, step] =
        kind === 'ArgMax' || kind === 'ArgMin'
          ? ['0', `${at('j')} ${kind === 'ArgMax' ? '>' : '<'} ${at('r')} ? j : r`]
          : [`${x}[${from}]`, FORMULAS[COMBINE[kind]]('r', at('j'))];
      const result = kind === 'Mean' ? `r / ${length}` : 'r';
      return `{ let r = ${first}; for (let j = 1; j < ${length}; j++) r = ${step}; ${out}[${to}] = ${result}; }`;
    });
  }
}
