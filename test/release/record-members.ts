// Usage: npx tsx test/release/record-members.ts BUILD, where BUILD is a built checkout of Finch.
// Records the members of that build's exports as the ones that api.test.ts expects.
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { listMembers, MEMBERS_FILE } from './members.js';

const [build] = process.argv.slice(2);
if (!build) throw new Error('Usage: npx tsx test/release/record-members.ts BUILD');
writeFileSync(MEMBERS_FILE, `${(await listMembers(resolve(build))).join('\n')}\n`);
