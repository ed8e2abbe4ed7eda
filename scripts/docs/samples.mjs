// Turns a page's code blocks into modules, and refuses code that is written in a way that would escape the check.

/** @type {Record<string, string | undefined>} */
const EXTENSIONS = { ts: 'ts', typescript: 'ts', js: 'js', javascript: 'js' };
/**
 * The languages that are not type-checked. An unknown label is refused, since it may be a misspelling of a checked one.
 */
const UNCHECKED = [
  'sh',
  'bash',
  'console',
  'text',
  'mermaid',
  'yaml',
  'json',
  'jsonl',
  'toml',
  'csv',
  'python',
  'html',
  'c',
];

/**
 * @typedef {object} Sample
 * @property {string} name Its file's name, by which the page's other blocks can import it.
 * @property {string} code The source, padded so that its line numbers are those of the page.
 */

/** @param {import('./pages.mjs').Block[]} parts */
function codeOf(parts) {
  /** @type {string[]} */
  const code = [];
  for (const { start, lines } of parts) for (const [index, line] of lines.entries()) code[start + 1 + index] = line;
  return code.join('\n');
}

/**
 * The index of each line that opens code in some way other than a fence.
 * @param {string[]} text
 */
function unfenced(text) {
  return [...text.keys()].filter((index) => {
    if (/<pre\b/.test(text[index].replace(/`.*?`/g, ''))) return true;
    if (!/^( {4}|\t)\s*\S/.test(text[index]) || text[index - 1]?.trim()) return false;
    const above = text.slice(0, index).findLast((line) => /^\S/.test(line)) ?? '';
    return !/^([-*+]|\d+[.)]) /.test(above);
  });
}

/** @param {import('./pages.mjs').Page} page */
export function samplesOf({ path, text, blocks }) {
  /** @type {Sample[]} */
  const samples = [];
  const problems = unfenced(text).map((index) => `${path}:${index + 1}: put code in a fenced block, with its language`);
  /**
   * @param {number} index
   * @param {string} problem
   */
  const refuse = (index, problem) => problems.push(`${path}:${index + 1}: ${problem}`);

  for (const [position, block] of blocks.entries()) {
    const { kind, words, start, end, lines } = block;
    const [label = '', name] = words;
    const extension = EXTENSIONS[label];
    if (end < 0) refuse(start, 'this block is never closed');
    else if (kind === 'comment') {
      if (label === 'file' && name) samples.push({ name, code: codeOf([block]) });
    } else if (extension) {
      const before = blocks[position - 1];
      const hasContext =
        before?.kind === 'comment' && before.words[0] === 'context' && !text.slice(before.end, start).join('').trim();
      const code = codeOf(hasContext ? [before, block] : [block]);
      if (name && !new RegExp(`^[\\w-]+\\.${extension}$`).test(name))
        refuse(start, `only a file name ending in .${extension} may follow the language`);
      else if (samples.some((sample) => sample.name === name)) refuse(start, `the page has a ${name} already`);
      else samples.push({ name: name ?? `line-${start + 1}.${extension}`, code });
    } else if (!UNCHECKED.includes(label)) {
      refuse(start, `label this block as one of ${[...Object.keys(EXTENSIONS), ...UNCHECKED].join(', ')}`);
    }
    const suppressed = lines.findIndex((line) => /@ts-(nocheck|ignore)/.test(line));
    if (suppressed >= 0) refuse(start + 1 + suppressed, 'the type checker may not be turned off');
  }
  return { samples, problems };
}
