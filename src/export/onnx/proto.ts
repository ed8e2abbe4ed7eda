// Writes the messages of onnx.proto that a model needs. The literal numbers are their field numbers.
import { PbfWriter } from 'pbf';
import type { Shape } from '../../engine/view.js';

export const ELEMENT_TYPES = { float: 1, int64: 7, bool: 9 } as const;
export type ElementType = keyof typeof ELEMENT_TYPES;

const IR_VERSION = 8;
const OPSET = 17;
const ATTRIBUTE_TYPES = { int: 2, ints: 7 };

export type Attributes = Record<string, number | readonly number[]>;

export interface OnnxNode {
  op: string;
  inputs: readonly string[];
  output: string;
  attributes: Attributes;
}

export interface Initializer {
  name: string;
  type: ElementType;
  shape: Shape;
  bytes: Uint8Array;
}

/** An input or output of the model. `shape` leaves out the leading batch axis. */
export interface Port {
  name: string;
  type: ElementType;
  shape: Shape;
  doc: string;
}

interface Model {
  version: string;
  metadata: Record<string, string>;
  inputs: readonly Port[];
  outputs: readonly Port[];
  nodes: readonly OnnxNode[];
  initializers: readonly Initializer[];
}

export function encodeModel(model: Model): Uint8Array {
  const pbf = new PbfWriter();
  const message = (field: number, write: () => void): void => pbf.writeMessage(field, write, undefined);

  function writeNode({ op, inputs, output, attributes }: OnnxNode): void {
    for (const name of inputs) pbf.writeStringField(1, name);
    pbf.writeStringField(2, output);
    pbf.writeStringField(4, op);
    for (const [name, value] of Object.entries(attributes)) {
      message(5, () => {
        pbf.writeStringField(1, name);
        if (typeof value === 'number') pbf.writeVarintField(3, value);
        else for (const item of value) pbf.writeVarintField(8, item);
        pbf.writeVarintField(20, ATTRIBUTE_TYPES[typeof value === 'number' ? 'int' : 'ints']);
      });
    }
  }

  function writeTensor({ name, type, shape, bytes }: Initializer): void {
    for (const length of shape) pbf.writeVarintField(1, length);
    pbf.writeVarintField(2, ELEMENT_TYPES[type]);
    pbf.writeStringField(8, name);
    pbf.writeBytesField(9, bytes);
  }

  function writePort({ name, type, shape, doc }: Port): void {
    const writeShape = (): void => {
      message(1, () => pbf.writeStringField(2, 'batch'));
      for (const length of shape) message(1, () => pbf.writeVarintField(1, length));
    };
    const writeTensorType = (): void => {
      pbf.writeVarintField(1, ELEMENT_TYPES[type]);
      message(2, writeShape);
    };
    pbf.writeStringField(1, name);
    message(2, () => message(1, writeTensorType));
    pbf.writeStringField(3, doc);
  }

  function writeGraph(): void {
    for (const node of model.nodes) message(1, () => writeNode(node));
    pbf.writeStringField(2, 'policy');
    for (const tensor of model.initializers) message(5, () => writeTensor(tensor));
    for (const port of model.inputs) message(11, () => writePort(port));
    for (const port of model.outputs) message(12, () => writePort(port));
  }

  pbf.writeVarintField(1, IR_VERSION);
  pbf.writeStringField(2, 'finch-rl');
  pbf.writeStringField(3, model.version);
  message(7, writeGraph);
  message(8, () => pbf.writeVarintField(2, OPSET));
  for (const [key, value] of Object.entries(model.metadata)) {
    message(14, () => {
      pbf.writeStringField(1, key);
      pbf.writeStringField(2, value);
    });
  }
  return pbf.finish();
}
