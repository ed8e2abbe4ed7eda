// The names of what a run keeps in its folder.
export const CONFIG_FILE = 'config.json';
export const METRICS_FILE = 'metrics.csv';
export const ELITE_FILE = 'elite.safetensors';
/** The folder that holds a language model's elite. */
export const ELITE_FOLDER = 'elite';
export const REPORT_FILE = 'report.html';
export const REPORT_DATA_FILE = 'report-data.safetensors';
export const CHECKPOINT_FOLDER = 'checkpoints';
/** The newest checkpoint, in `CHECKPOINT_FOLDER`. */
export const LATEST_CHECKPOINT_FILE = 'latest.safetensors';

export const RUN_FILES = [
  CONFIG_FILE,
  METRICS_FILE,
  ELITE_FILE,
  ELITE_FOLDER,
  REPORT_FILE,
  REPORT_DATA_FILE,
  CHECKPOINT_FOLDER,
];

// The names of what the W&B and TensorBoard loggers write.
export const SPOOL_FOLDER = 'wandb';
export const SPOOL_FILE = /^finch-.+\.jsonl$/;
export const EVENT_FILE = /^events\.out\.tfevents\.(\d{10})\.finch$/;
