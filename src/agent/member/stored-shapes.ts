// Schemas for a stored member's spaces and encoders. Building those costs memory or time, so they are checked first,
// while they are still plain data.

import { lengthOf } from '../../core/arrays.js';
import { count, isRecord, matching, whole, z } from '../../core/options.js';
import { sum } from '../../core/statistics.js';
import { type HasSpaces, type SpaceData, spaceFromData } from '../../env/space-data.js';
import { placedAgentsOf } from '../../env/team.js';
import { type ImageEncoder, outputSides } from '../../nn/encoder.js';
import { pixelCount } from '../../nn/images.js';

/** The limit on all of a space's Boxes together. Each Box has its own limit, but a small file can list very many. */
const MAX_ELEMENTS = 2 ** 25;

/** Counts the elements of all the Boxes in a space. NaN if `data` is not a space. The constructors check the rest. */
function countBoxElements(data: unknown): number {
  if (!isRecord(data) || typeof data.kind !== 'string') return NaN;
  if (data.kind === 'Box') {
    const shape = z.array(count).safeParse(data.shape).data;
    return shape ? lengthOf(shape) : NaN;
  }
  if (data.kind !== 'Dict' && data.kind !== 'Tuple') return 0;
  const isListed = isRecord(data.spaces) && Array.isArray(data.spaces) === (data.kind === 'Tuple');
  return isListed ? sum(Object.values(data.spaces as object).map(countBoxElements)) : NaN;
}

export const spaceSchema = matching<SpaceData>(
  'a space of at most 2^25 elements',
  (value) => countBoxElements(value) <= MAX_ELEMENTS,
);

/** Whether each residual layer keeps the shape of the layer before it. */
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

/**
 * Whether `count` frames of `space` add up to the observation's size. In a team, the status columns are not stacked.
 */
export function framesFit({ count, space }: { count: number; space: SpaceData }, spaces: HasSpaces): boolean {
  const single = spaceFromData(space);
  const team = placedAgentsOf({ observationSpace: single, actionSpace: spaces.actionSpace });
  const stacked = team ? sum(team.map((agent) => agent.observationSpace.size)) : single.size;
  return single.size + (count - 1) * stacked === spaces.observationSpace.size;
}
