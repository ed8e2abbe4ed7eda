export { SimpleSpeakerListener } from './speaker-listener.js';
export { SimpleSpread } from './spread.js';
