// Usage: npx tsx test/release/record-bits.ts BUILD [FILE], where BUILD is a built checkout of Finch.
// Records that build's digests as the ones that bits.test.ts expects. Given FILE, it instead writes there the values
// behind the digests, so that two builds can be compared with diff.
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { BITS_FILE, digestsOf, trainAll } from './bits.js';

const [build, file] = process.argv.slice(2);
if (!build) throw new Error('Usage: npx tsx test/release/record-bits.ts BUILD [FILE]');
const runs = await trainAll(resolve(build));
writeFileSync(file ?? BITS_FILE, `${JSON.stringify(file ? runs : digestsOf(runs), null, 2)}\n`);
