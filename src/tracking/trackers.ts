import type { Logger } from './logger.js';
import type { TrackerSettings } from './tracker-options.js';

/** The loggers that the options ask for. It refuses what can't work, and writes nothing yet. */
export async function openTrackers(owner: string, settings: TrackerSettings): Promise<Logger[]> {
  const loggers = [
    settings.tensorboard && (await (await import('./tensorboard.js')).openTensorBoard(owner, settings)),
    settings.wb && (await (await import('./wandb/open.js')).openWandb(owner, settings)),
  ];
  return loggers.flatMap((logger) => logger || []);
}
