/**
 * Horizontal offsets that keep dots at the heights `ys` from covering each other, as in a beeswarm plot. Earlier dots
 * stay nearer the centre. If the offsets would span more than `room`, they are scaled down to fit.
 */
export function swarmOffsets(ys: readonly number[], spacing: number, room: number): number[] {
  const lanes: number[] = [];
  for (const y of ys) {
    const taken = new Set(lanes.filter((_, other) => Math.abs(ys[other] - y) < spacing));
    let lane = 0;
    while (taken.has(lane)) lane = lane > 0 ? -lane : 1 - lane;
    lanes.push(lane);
  }
  const laneWidth = Math.min(spacing, room / 2 / Math.max(1, ...lanes));
  return lanes.map((lane) => lane * laneWidth);
}
