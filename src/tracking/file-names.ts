// The files that trackers keep in a folder, for those who need to know them without loading the trackers.
export const SPOOL_FOLDER = 'wandb';
export const SPOOL_FILE = /^finch-.+\.jsonl$/;
export const EVENT_FILE = /^events\.out\.tfevents\.(\d{10})\.finch$/;
