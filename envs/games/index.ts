export { PixelCatch } from './pixel-catch.js';
export { Recall } from './recall.js';
