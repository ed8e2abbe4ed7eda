// The rules for the kernels that ../transformer/ calls. The callers have already checked the shapes.
import { lengthOf } from '../../core/arrays.js';
import { map } from '../elementwise.js';
import type { MatrixForm } from '../frozen.js';
import type { Graph } from '../graph.js';
import { ATTENTION_PARTIALS, CACHE_PAGE, LOGIT_ROW, NORM_KINDS, type NormKind } from '../instructions.js';
import { denseView, type Shape, type View } from '../view.js';
import type { Rules } from './rule.js';

interface NormAttrs {
  kind: NormKind;
  epsilon: number;
}

const dense = (graph: Graph, ...views: View[]) => views.map((view) => graph.dense(view));
const newOutput = (graph: Graph, shape: Shape) => denseView(graph.buffer(lengthOf(shape)), shape, 'float32');

function matrixParams(x: View, { rows, columns, precision }: MatrixForm): number[] {
  return [x.shape[0], rows, columns, Number(precision === 'bfloat16')];
}

function norm(graph: Graph, op: 'norm' | 'normGrad', views: View[], { kind, epsilon }: NormAttrs): View {
  const [{ shape }, weight] = views;
  const [width] = weight.shape;
  const params = [lengthOf(shape) / width, width, new Int32Array(Float32Array.of(epsilon).buffer)[0]];
  return graph.compute(
    { op, kind: NORM_KINDS.indexOf(kind), inputs: dense(graph, ...views), params },
    shape,
    'float32',
  );
}

function attentionParams(q: View, k: View, slots: number, window: number): number[] {
  const [tokens, heads, size] = q.shape;
  return [tokens, heads, k.shape[1], size, slots, window];
}

export const transformerRules: Rules = {
  FinchGelu: (graph, { x }) => map(graph, 'gelu', [x]),
  FinchGeluGrad: (graph, { x, dy }) => map(graph, 'geluGrad', [x, dy]),
  FinchSwiglu: (graph, { gate, up }) => map(graph, 'swiglu', [gate, up]),
  FinchSwigluGrad: (graph, { gate, up, dy }) => map(graph, 'swigluGrad', [gate, up, dy]),

  FinchNorm: (graph, { x, weight, bias }, attrs: NormAttrs) =>
    norm(graph, 'norm', bias ? [x, weight, bias] : [x, weight], attrs),
  FinchNormGrad: (graph, { x, weight, dy }, attrs: NormAttrs) => norm(graph, 'normGrad', [x, weight, dy], attrs),

  FinchRotate(graph, { x, cos, sin }, { transposed }: { transposed: boolean }) {
    const params = [x.shape[0], x.shape[1], x.shape[2] / 2];
    const inputs = dense(graph, x, cos, sin);
    return graph.compute({ op: 'rotate', kind: Number(transposed), inputs, params }, x.shape, 'float32');
  },

  FinchLinear(graph, { x, packed, count }, { form, transposed }: { form: MatrixForm; transposed: boolean }) {
    const inputs = dense(graph, x, packed, count);
    const step = {
      op: 'linear',
      kind: Number(transposed),
      inputs,
      params: matrixParams(x, form),
      streamedInputs: [1],
    } as const;
    return graph.compute(step, [x.shape[0], transposed ? form.columns : form.rows], 'float32');
  },

  FinchLogProbs(graph, { hidden, packed, targets, temperature, count }, { form }: { form: MatrixForm }) {
    const [tokens] = hidden.shape;
    const [value, scratch, gradient] = [[tokens], [tokens, LOGIT_ROW], hidden.shape].map((shape) =>
      newOutput(graph, shape),
    );
    const inputs = dense(graph, hidden, packed, targets, temperature, count);
    const step = { op: 'logProbs', kind: 0, inputs, params: matrixParams(hidden, form), streamedInputs: [1] } as const;
    graph.push({
      ...step,
      outputs: [value, scratch, gradient],
      withoutLastOutput: { ...step, outputs: [value, scratch] },
    });
    return [value, gradient];
  },

  FinchAttention(graph, { q, k, v, parents, count, keys, values }, { window }: { window: number }) {
    const slots = keys?.shape[0] ?? 0;
    const inputs = dense(graph, q, k, v, parents, count, ...(slots > 0 ? [keys, values] : []));
    const staging = slots * lengthOf(k.shape.slice(1)) + Math.ceil(slots / CACHE_PAGE);
    const outputs = [q.shape, q.shape.with(2, 2), [2, staging]].map((shape) => newOutput(graph, shape));
    graph.push({
      op: 'attention',
      kind: 0,
      outputs,
      inputs,
      params: attentionParams(q, k, slots, window),
      streamedInputs: [5, 6],
    });
    return outputs.slice(0, 2);
  },

  FinchAttentionGrad(graph, { q, k, v, parents, count, value, totals, dy }, { window }: { window: number }) {
    const inputs = dense(graph, q, k, v, parents, count, value, totals, dy);
    const shapes = [q.shape, [2, ...k.shape], [ATTENTION_PARTIALS, 2, ...k.shape]];
    const outputs = shapes.map((shape) => newOutput(graph, shape));
    graph.push({ op: 'attentionGrad', kind: 0, outputs, inputs, params: attentionParams(q, k, 0, window) });
    const [dq, { buffer }] = outputs;
    return [dq, ...[0, lengthOf(k.shape)].map((offset) => denseView(buffer, k.shape, 'float32', offset))];
  },
};
