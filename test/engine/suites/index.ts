import { forbidFallback } from '../oracle.js';
import { convolutionSuite } from './convolutions.js';
import { elementwiseSuite } from './elementwise.js';
import { productSuite } from './products.js';
import { programSuite } from './programs.js';
import { structureSuite } from './structure.js';
import { transformerSuite } from './transformer.js';

/**
 * What every build of the kernels must pass. A thread has one build, so each has a test file of its own. `rowsKeepBits` is
 * whether a row's result is the same to the bit in any batch, which cuBLAS does not promise.
 */
export function kernelSuites({ rowsKeepBits = true } = {}): void {
  forbidFallback();
  elementwiseSuite();
  structureSuite();
  productSuite(rowsKeepBits);
  convolutionSuite();
  programSuite();
  transformerSuite(rowsKeepBits);
}
