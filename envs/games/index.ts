export { PixelCatch, type PixelCatchOptions } from './pixel-catch.js';
export { Recall, type RecallOptions } from './recall.js';
