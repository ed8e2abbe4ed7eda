export function isList(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value);
}

/** How many elements a shape has. */
export function lengthOf(shape: readonly number[]): number {
  let length = 1;
  for (const side of shape) length *= side;
  return length;
}

/** A view, not a copy. */
export function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Buffer {
  return Buffer.from(buffer, byteOffset, byteLength);
}
