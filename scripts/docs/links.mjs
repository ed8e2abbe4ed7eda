import { existsSync } from 'node:fs';
import { join, posix } from 'node:path';
import { readPage } from './pages.mjs';

/** Inline links and images, the definitions of reference links, and HTML's attributes. */
const LINK = /\]\(\s*<?([^\s)>]+)|^ {0,3}\[[^\]^]+\]:\s*<?([^\s>]+)|\b(?:href|src|srcset)=["']([^"'\s]+)/g;

/**
 * The anchors that GitHub gives a page.
 * @param {import('./pages.mjs').Page} page
 */
function anchorsOf({ text }) {
  const anchors = new Set(
    text.flatMap((line) => [...line.matchAll(/<\w[^>]*\b(?:id|name)="([^"]+)"/g)].map(([, id]) => id)),
  );
  for (const line of text) {
    const heading = line.match(/^#{1,6} +(.*?)[ #]*$/)?.[1];
    if (heading === undefined) continue;
    const slug = heading
      .replace(/\]\([^)]*\)/g, '')
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-')
      .toLowerCase();
    let anchor = slug;
    for (let repeat = 1; anchors.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
    anchors.add(anchor);
  }
  return anchors;
}

/**
 * A line for each relative link that leads to no file, or to no heading.
 * @param {string} root
 * @param {import('./pages.mjs').Page[]} pages
 */
export function checkLinks(root, pages) {
  /**
   * @param {string} from
   * @param {string} link
   */
  const problemOf = (from, link) => {
    if (/^([a-z][a-z\d+.-]*:|\/\/)/i.test(link)) return undefined;
    const [name, anchor] = link.split('#').map(decodeURIComponent);
    const path = name === '' ? from : posix.join(name.startsWith('/') ? '.' : posix.dirname(from), name);
    if (path.startsWith('..') || !existsSync(join(root, path))) return `there is no file ${path}`;
    if (anchor && path.endsWith('.md') && !anchorsOf(readPage(root, path)).has(anchor))
      return `${path} has no heading #${anchor}`;
    return undefined;
  };
  return pages.flatMap(({ path, text }) =>
    text.flatMap((line, index) =>
      [...line.replace(/(`+).*?\1/g, '').matchAll(LINK)].flatMap(([, inline, reference, html]) => {
        const problem = problemOf(path, inline ?? reference ?? html);
        return problem ? [`${path}:${index + 1}: ${problem}`] : [];
      }),
    ),
  );
}
