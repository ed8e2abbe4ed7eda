// Reads Markdown as far as the checks need: which lines are code, which are hidden, and which are text.
import { readdirSync, readFileSync } from 'node:fs';
import { join, sep } from 'node:path';

/**
 * @typedef {object} Block A fenced block or an HTML comment.
 * @property {'fence' | 'comment'} kind
 * @property {string[]} words The words on its opening line.
 * @property {number} start The index of its opening line.
 * @property {number} end The index of its closing line; -1 if there is none.
 * @property {string[]} lines The lines between the opening and the closing one.
 *
 * @typedef {object} Page
 * @property {string} path The path from the root, with forward slashes.
 * @property {string[]} text Every line, with the lines of blocks left empty.
 * @property {Block[]} blocks
 */

/**
 * @param {string} root
 * @param {string} path
 * @returns {Page}
 */
export function readPage(root, path) {
  const text = readFileSync(join(root, path), 'utf8').split(/\r?\n/);
  /** @type {Block[]} */
  const blocks = [];
  for (let start = 0; start < text.length; start++) {
    const opening = text[start].match(/^((?:[\s>]|[-*+] |\d+[.)] )*)(`{3,}(?!.*`)|~{3,}|<!--(?!.*-->))(.*)/);
    if (!opening) continue;
    const [, margin, mark, rest] = opening;
    const kind = mark === '<!--' ? 'comment' : 'fence';
    const closing = kind === 'comment' ? /-->/ : new RegExp(`^[\\s>]*${mark}+\\s*$`);
    const end = text.findIndex((line, index) => index > start && closing.test(line));
    const inMargin = new RegExp(`^[\\s>]{0,${margin.length}}`);
    const lines = text.slice(start + 1, end).map((line) => line.replace(inMargin, (found) => ' '.repeat(found.length)));
    blocks.push({ kind, words: rest.split(/\s+/).filter(Boolean), start, end, lines });
    text.fill('', start, end < 0 ? undefined : end + 1);
  }
  return { path, text, blocks };
}

/**
 * The README, and every page under docs.
 * @param {string} root
 */
export function readPages(root) {
  const names = readdirSync(join(root, 'docs'), { recursive: true, encoding: 'utf8' });
  const paths = names.filter((name) => name.endsWith('.md')).map((name) => `docs/${name.replaceAll(sep, '/')}`);
  return ['README.md', ...paths.sort()].map((path) => readPage(root, path));
}
