// Files of a run folder that both a run and `finch report` know.
export const CONFIG_FILE = 'config.json';
export const REPORT_FILE = 'report.html';
export const REPORT_NOTES = 'report-data.safetensors';
