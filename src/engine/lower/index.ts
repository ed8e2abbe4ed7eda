import { lengthOf } from '../../core/arrays.js';
import { denseView } from '../view.js';
import { arithmeticRules } from './arithmetic.js';
import { convolutionRules } from './convolutions.js';
import { depthwiseRules } from './depthwise.js';
import { movementRules } from './movement.js';
import { poolingRules } from './pooling.js';
import { productRules } from './products.js';
import { reduce, reductionRules } from './reductions.js';
import { type Rules, requireType } from './rule.js';
import { transformerRules } from './transformer.js';

/** Kernels that exist only under a trace. Outside one, the function that calls each uses plain TF.js operations. */
const fusedRules: Rules = {
  FinchSumSquares: (graph, { x }) => reduce(graph, 'sumSquares', requireType(x)),
  FinchAdam(graph, { params, m, v, grads, ...scalars }) {
    const { lr, beta1, beta2, epsilon, correction1, correction2, scale } = scalars;
    const pieces = [lr, beta1, beta2, epsilon, correction1, correction2, scale].map((x) =>
      graph.reshape(requireType(x), [1]),
    );
    const inputs = [...[params, m, v, grads].map((x) => graph.dense(requireType(x))), graph.concat(pieces, 0)];
    const size = lengthOf(params.shape);
    const outputs = [params, m, v].map(() => denseView(graph.buffer(size), params.shape, 'float32'));
    graph.push({ op: 'adam', kind: 0, outputs, inputs, params: [size], pointwise: [true, true, true, true, false] });
    return outputs;
  },
};

/** Every kernel that can be compiled, by its name in TF.js. */
export const rules: Rules = {
  ...arithmeticRules,
  ...movementRules,
  ...reductionRules,
  ...productRules,
  ...convolutionRules,
  ...depthwiseRules,
  ...poolingRules,
  ...fusedRules,
  ...transformerRules,
};
