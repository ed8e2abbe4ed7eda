import type { OfflineData } from './types.js';

/** The episodes whose index `keeps` accepts, as a dataset of their own. */
export function selectEpisodes(data: OfflineData, keeps: (episode: number) => boolean): OfflineData {
  const spans: [start: number, end: number][] = [];
  for (let row = 0, start = 0, episode = 0; row < data.size; row++) {
    if (!data.terminated[row] && !data.truncated[row]) continue;
    if (keeps(episode++)) spans.push([start, row + 1]);
    start = row + 1;
  }
  const size = spans.reduce((total, [start, end]) => total + end - start, 0);
  const columns = Object.entries(data).flatMap(([name, column]) => {
    if (!(column instanceof Float32Array || column instanceof Uint8Array)) return [];
    const width = column.length / data.size;
    const kept = column instanceof Float32Array ? new Float32Array(size * width) : new Uint8Array(size * width);
    let at = 0;
    for (const [start, end] of spans) {
      kept.set(column.subarray(start * width, end * width), at * width);
      at += end - start;
    }
    return [[name, kept]];
  });
  return { ...data, ...Object.fromEntries(columns), size, episodes: spans.length };
}
