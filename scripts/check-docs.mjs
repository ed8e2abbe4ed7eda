// Type-checks the code in the README and the docs, and follows their links.
// Usage: node scripts/check-docs.mjs [folder], after a build.
import { fileURLToPath } from 'node:url';
import { checkCode } from './docs/code.mjs';
import { checkLinks } from './docs/links.mjs';
import { readPages } from './docs/pages.mjs';

const root = process.argv[2] ?? fileURLToPath(new URL('..', import.meta.url));
const pages = readPages(root);
const problems = [...checkLinks(root, pages), ...checkCode(pages)];
for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exitCode = 1;
