import type { Logger } from '../training/loop/logger.js';
import type { RunSpec } from '../training/spec/spec.js';

/** The TensorBoard and W&B loggers that a spec asks for. Refuses what can't work, and writes nothing yet. */
export async function openTrackers(spec: RunSpec): Promise<Logger[]> {
  const loggers = [
    spec.tensorboard && (await (await import('./tensorboard.js')).openTensorBoard(spec)),
    spec.wb && (await (await import('./wandb/open.js')).openWandb(spec)),
  ];
  return loggers.flatMap((logger) => logger || []);
}
