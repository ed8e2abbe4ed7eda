export type { ParticleOptions } from './particle-env.js';
export { SimpleSpeakerListener } from './speaker-listener.js';
export { SimpleSpread, type SimpleSpreadOptions } from './spread.js';
