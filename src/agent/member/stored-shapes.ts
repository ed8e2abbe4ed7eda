// The parts of a stored member that cost memory or time to build, and so are checked while they are still plain data.

import { lengthOf } from '../../core/arrays.js';
import { count, isRecord, matching, whole, z } from '../../core/options.js';
import { sum } from '../../core/statistics.js';
import { type HasSpaces, type SpaceData, spaceFromData } from '../../env/space-data.js';
import { placedAgentsOf } from '../../env/team.js';
import { type ImageEncoder, outputSides } from '../../nn/encoder.js';
import { pixelCount } from '../../nn/images.js';

/** Each Box has a limit of its own, but a few bytes can list any number of them. */
const MAX_ELEMENTS = 2 ** 25;

/** The elements of the boxes in a space, or NaN for what is no space. The spaces' constructors check the rest. */
function boxedIn(data: unknown): number {
  if (!isRecord(data) || typeof data.kind !== 'string') return NaN;
  if (data.kind === 'Box') {
    const shape = z.array(count).safeParse(data.shape).data;
    return shape ? lengthOf(shape) : NaN;
  }
  if (data.kind !== 'Dict' && data.kind !== 'Tuple') return 0;
  const isListed = isRecord(data.spaces) && Array.isArray(data.spaces) === (data.kind === 'Tuple');
  return isListed ? sum(Object.values(data.spaces as object).map(boxedIn)) : NaN;
}

export const spaceSchema = matching<SpaceData>(
  'a space of at most 2^25 elements',
  (value) => boxedIn(value) <= MAX_ELEMENTS,
);

/** A residual layer keeps the shape of the one before it. */
function layersFit({ layers }: ImageEncoder): boolean {
  return layers.every(
    ({ residual, channels, stride }, i) => !residual || (stride === 1 && layers[i - 1]?.channels === channels),
  );
}

export const encoderSchema = z
  .object({
    features: count,
    images: z.array(
      z.object({
        ...{ frames: count, channels: count, height: count, width: count, channelsLast: z.boolean(), start: whole },
        layers: z
          .array(z.object({ channels: count, kernel: count, stride: count, residual: z.boolean() }))
          .min(1, { abort: true }),
      }),
    ),
    padding: z.enum(['same', 'valid']),
    lstm: whole,
  })
  .refine(
    ({ features, images, padding }) =>
      images.every(
        (image, i) =>
          image.start + pixelCount(image) <= (images[i + 1]?.start ?? features) &&
          outputSides(image, padding).every((side) => side >= 1) &&
          layersFit(image),
      ),
    { error: 'has images or layers that do not fit together' },
  );

/** Whether `count` frames of `space` make the observation. Of a team's, only the agents' own parts are stacked. */
export function framesFit({ count, space }: { count: number; space: SpaceData }, spaces: HasSpaces): boolean {
  const single = spaceFromData(space);
  const seats = placedAgentsOf({ observationSpace: single, actionSpace: spaces.actionSpace });
  const stacked = seats ? sum(seats.map((seat) => seat.observationSpace.size)) : single.size;
  return single.size + (count - 1) * stacked === spaces.observationSpace.size;
}
