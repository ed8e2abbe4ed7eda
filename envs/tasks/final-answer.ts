// Finds a completion's final answer. Only one answer is ever read, so giving several cannot raise the reward.

/** Patterns run on no more than this many characters, which bounds their time on any text. */
const WINDOW = 2000;

function insideTag(text: string): string {
  const open = [...text.matchAll(/<answer>/gi)].at(-1);
  return open ? text.slice(open.index + open[0].length).split(/<\/answer>/i, 1)[0] : text;
}

function insideBox(text: string): string {
  const start = text.lastIndexOf('\\boxed{');
  if (start < 0) return text;
  const rest = text.slice(start + '\\boxed{'.length);
  for (let i = 0, depth = 1; i < rest.length; i++) {
    if (rest[i] === '{') depth++;
    if (rest[i] === '}' && --depth === 0) return rest.slice(0, i);
  }
  return rest;
}

function afterHashes(text: string): string {
  const start = text.lastIndexOf('####');
  if (start < 0) return text;
  const [line] = text
    .slice(start + 4)
    .trimStart()
    .split('\n', 1);
  const isHeading = /^(\*\*)?(\d+\. +)?\p{L}/u.test(line);
  return isHeading || line === '' ? text : line;
}

/** LaTeX, Markdown and typographic signs, as plain arithmetic. */
export function plainMath(text: string): string {
  return text
    .replace(/^[ \t]*(?:[-*•]|\d+[.)])[ \t]+(?=[^\s+*/=-]|-\d)/gm, '')
    .replace(/\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}/g, '(($1)/($2))')
    .replace(/\\(?:left|right|!)|\\?\$/g, '')
    .replace(/\\[,; ()[\]]/g, ' ')
    .replaceAll('{,}', ',')
    .replace(/(?<=\d)\*\*(?=\d)/g, '^')
    .replaceAll('**', ' ')
    .replace(/\\times|\\cdot|[×·]|(?<=[\d)] ?)x(?= ?[\d(])/g, '*')
    .replace(/\\div|÷/g, '/')
    .replace(/[−–]/g, '-');
}

/**
 * The final answer's text: what the last `<answer>` tag, `\boxed{}` or `####` marks, or else the completion's end.
 * Copies of the question are left out.
 */
export function finalText(completion: string, question = ''): string {
  const withoutQuestion = question.trim() === '' ? completion : completion.replaceAll(question.trim(), '\n');
  const marked = afterHashes(insideBox(insideTag(withoutQuestion))).trim();
  // The cut must not turn the end of one number into another.
  return plainMath(marked.length > WINDOW ? marked.slice(-WINDOW).replace(/^\S*/, '') : marked);
}

/** Matches text that is only a separator between the items of a list. */
export const LIST_GAP = /^(?:[\s,;|()[\]"'`]|\b(?:or|and|maybe)\b)*$/i;

const NUMBER = /(?:(?<![\w)])-)?(?<![\w^.])(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)*(?:e[-+]?\d+)?/g;
const OPERATOR_GAP = /^(?:[ )%]*(?:[-+*/]|plus|minus|times|divided by)[ (]*|:)$/i;

/** Writes a number in a canonical form, so that numbers of any length compare exactly as text. */
function canonical(number: string): string {
  const [whole, ...fraction] = number.replace(/^-|,/g, '').split('.');
  const digits = [whole.replace(/^0+/, '') || '0', fraction.join('.').replace(/0+$/, '')].filter(Boolean).join('.');
  return number.startsWith('-') && digits !== '0' ? `-${digits}` : digits;
}

/** The last number that is not an operand. Undefined if there is none, or if it ends a list of candidates. */
export function lastNumber(text: string): string | undefined {
  // An ellipsis would pass for a decimal point.
  const spaced = text.replace(/\.{2,}|(?<=\p{L})\./gu, '. ');
  const found = [...spaced.matchAll(NUMBER)];
  const gapAfter = (i: number) => spaced.slice(found[i].index + found[i][0].length, found[i + 1]?.index);
  const isJoined = (i: number, gap: RegExp) => i >= 0 && i + 1 < found.length && gap.test(gapAfter(i));
  const isOperand = (i: number) => isJoined(i - 1, OPERATOR_GAP) || isJoined(i, OPERATOR_GAP);

  const last = found.findLastIndex((match, i) => !isOperand(i) && spaced[match.index + match[0].length] !== '^');
  if (last < 0) return undefined;
  let first = last;
  while (isJoined(first - 1, LIST_GAP) && !isOperand(first - 1)) first--;
  const listed = new Set(found.slice(first, last + 1).map(([number]) => canonical(number)));
  // Two numbers around a comma may be a clause and not a list, as in "Out of 20, 18 passed".
  const isClause = first === last - 1 && gapAfter(first) === ', ' && /^ \p{L}/u.test(gapAfter(last));
  return listed.size === 1 || isClause ? canonical(found[last][0]) : undefined;
}
