import { datasetFiles } from '../data/dataset-files.js';
import { readMinariById, readTransitions } from '../data/read-transitions.js';
import { readRows } from '../data/text/read-rows.js';

datasetFiles.provide({ readRows, readTransitions, readMinariById });
