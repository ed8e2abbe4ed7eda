import { datasetFiles } from '../data/dataset-files.js';
import { readMinariById, readTransitions } from '../data/read-transitions.js';

datasetFiles.provide({
  readRows: async (...args) => (await import('../data/text/read-rows.js')).readRows(...args),
  readTransitions,
  readMinariById,
});
