import fc from 'fast-check';

/** What JavaScript itself says when code meets a value that it did not expect. */
export const UNCLEAR =
  /Cannot (read|set) properties|Cannot (convert|use 'in'|destructure)|is not (a function|iterable|an entry)|Invalid (typed )?array (buffer )?length|Invalid string length|call stack|allocation failed|out of (bounds|range)|\[object Object\]/i;

const tagged = ($, value) => ({ $, value });

/** Stand-ins for a part of a file's description. Undefined removes it. */
const ODD_VALUES = [
  ...[undefined, null, true, 0, 1, -1, 0.5, 3, 70_000, 2 ** 31, 2 ** 53 - 1, '', 'x', '__proto__'],
  ...[[], [[]], [null], [2 ** 30, 2 ** 30], [[0, 2 ** 40]], {}, { toString: 1 }, { length: 2 ** 31 }],
  ...[tagged('number', 'NaN'), tagged('number', { toString: 1 }), tagged('tensor', 'none'), tagged('bigint', 'x')],
  ...[
    tagged('clamped', { length: 2 ** 31 }),
    tagged('buffer'),
    tagged('map', [1]),
    tagged('object', 1),
    tagged('set', 1),
  ],
];

/** The path of every part of a JSON value. Of a long list, the first items stand for the rest. */
function pathsOf(value) {
  const parts = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  return (Array.isArray(value) ? parts.slice(0, 2) : parts).flatMap(([key, item]) => [
    [key],
    ...pathsOf(item).map((path) => [key, ...path]),
  ]);
}

/** A safetensors file's header, with Finch's description in it parsed too. */
export function headerOf(file) {
  const header = JSON.parse(file.toString('utf8', 8, 8 + file.readUInt32LE(0)));
  if (header.__metadata__.finch) header.__metadata__.finch = JSON.parse(header.__metadata__.finch);
  return header;
}

/** The file with parts of its header replaced. Its tensors still match their checksum, so the change gets far in. */
export function edited(file, edits) {
  const header = headerOf(file);
  for (const [path, value] of edits) {
    const parent = path.slice(0, -1).reduce((at, key) => at?.[key], header);
    if (typeof parent === 'object' && parent !== null) Reflect.set(parent, path.at(-1), structuredClone(value));
  }
  if (header.__metadata__?.finch) header.__metadata__.finch = JSON.stringify(header.__metadata__.finch);
  return withHeader(file, JSON.stringify(header));
}

export function withHeader(file, text) {
  const size = Buffer.alloc(8);
  size.writeUInt32LE(Buffer.byteLength(text));
  return Buffer.concat([size, Buffer.from(text), file.subarray(8 + file.readUInt32LE(0))]);
}

/** Copies of a safetensors file: with odd values in its header, with a byte changed, or cut short. */
export function damaged(file) {
  const edit = fc.tuple(fc.constantFrom(...pathsOf(headerOf(file))), fc.constantFrom(...ODD_VALUES));
  const place = fc.nat(file.length - 1);
  return fc.noBias(
    fc.oneof(
      { weight: 8, arbitrary: fc.array(edit, { minLength: 1, maxLength: 2 }).map((edits) => edited(file, edits)) },
      fc.tuple(place, fc.nat(255)).map(([at, byte]) => Buffer.from(file).fill(byte, at, at + 1)),
      place.map((end) => file.subarray(0, end)),
    ),
  );
}
