// The options that send a run's records to other tools.
import { z } from '../core/options.js';
import type { Logger } from './logger.js';

export interface TrackerOptions {
  /** This version supports only false. */
  wb?: false;
}

function unsupported(feature: string, allowed?: false): z.ZodOptional {
  return z.literal([undefined, allowed], { error: `is not supported: this version has no ${feature}` }).optional();
}

const WANDB = 'Weights & Biases logging';

export const trackerShape = {
  wb: unsupported(WANDB, false),
  wandbApiKey: unsupported(WANDB),
  wandbProject: unsupported(WANDB),
  wandbEntity: unsupported(WANDB),
  wandbRunName: unsupported(WANDB),
  wandbOptions: unsupported(WANDB),
};

type TrackerSettings = z.output<z.ZodObject<typeof trackerShape>> & { runDir?: string; resume?: string };

/** The loggers that the options ask for. It refuses what can't work, and writes nothing yet. */
export async function openTrackers(_owner: string, _settings: TrackerSettings): Promise<Logger[]> {
  return [];
}
