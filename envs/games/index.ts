export { Breakout } from './breakout.js';
export { PixelCatch } from './pixel-catch.js';
export { Recall } from './recall.js';
export { Snake } from './snake.js';
