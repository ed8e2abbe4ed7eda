import { Service } from '../core/service.js';
import type { Row } from './text/columns.js';
import type { LoadContext, OfflineData, RowFormat } from './types.js';

/** Which rows of a hub dataset are wanted. */
export interface HubSelection {
  config?: string;
  split?: string;
  revision?: string;
}

/**
 * Reads datasets that are not in memory. Each error's message completes the sentence "Cannot read the dataset: ...".
 */
interface DatasetFiles {
  /** The rows of a text file or a hub dataset. Without `format`, the file's extension decides. */
  readRows(source: string, format: RowFormat | undefined, hub: HubSelection): Promise<Row[]>;
  /** The transitions in an HDF5 file or a Minari folder. */
  readTransitions(path: string, context: LoadContext): Promise<OfflineData>;
  /** The transitions of a dataset in the local Minari store. With `remote`, a missing one is downloaded first. */
  readMinariById(id: string, remote: boolean, context: LoadContext): Promise<OfflineData>;
}

export const datasetFiles = new Service<DatasetFiles>('Reading a dataset from a file');
