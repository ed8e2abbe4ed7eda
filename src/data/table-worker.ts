// The thread on which `TableReader` decodes files.
import { readFile } from 'node:fs/promises';
import { parentPort, workerData } from 'node:worker_threads';

async function decode(path: string): Promise<unknown[]> {
  const bytes = await readFile(path);
  if (workerData.format === 'arrow') return (await import('@uwdata/flechette')).tableFromIPC(bytes).toArray();
  const { parquetReadObjects } = await import('hyparquet');
  const { compressors } = await import('hyparquet-compressors');
  return parquetReadObjects({ file: new Uint8Array(bytes).buffer, compressors, utf8: !workerData.keepBytes });
}

parentPort?.on('message', (path: string) => {
  decode(path)
    .then((rows) => parentPort?.postMessage(rows))
    .catch((error: unknown) => parentPort?.postMessage(error instanceof Error ? error.message : String(error)));
});
