import { datasetFiles } from '../data/dataset-files.js';
import { readMinariById, readTransitions } from '../data/read-transitions.js';

datasetFiles.provide({
  readRows: async (path, format) => (await import('../data/text/read-rows.js')).readRows(path, format),
  readTransitions,
  readMinariById,
});
