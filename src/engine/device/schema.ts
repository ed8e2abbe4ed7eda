import { z } from '../../core/options.js';

export const deviceSchema = z.enum(['cpu', 'cuda', 'webgpu']).default('cpu');
