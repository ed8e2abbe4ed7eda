// A config file or an argument, as entries that know their lines.
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from 'yaml';
import { isPlainObject } from '../../src/core/options.js';
import { ArgumentText, FORBIDDEN, MAX_DEPTH, overridesOf, readValue } from '../../src/core/overrides.js';
import { foldName, messageOf } from '../../src/core/text.js';
import { decodeText } from '../../src/data/text/encoding.js';
import { lineAt } from '../../src/storage/unicode.js';
import { UsageError } from '../exit.js';
import type { Entry } from './entry.js';
import { WRITTEN_BY_FINCH, withAbsolutePath } from './run-paths.js';

const MAX_BYTES = 128 * 1024;
/** Counted with every alias written out. */
const MAX_VALUES = 20_000;

const ADVICE: Record<string, string> = {
  TAB_AS_INDENT: 'it is indented with a tab. YAML needs spaces',
  MULTIPLE_DOCS: 'a second document starts here. A config is one',
  RESOURCE_EXHAUSTION: `it is nested more than ${MAX_DEPTH} deep`,
};

async function textOf(file: string): Promise<string> {
  // A stream, since the file may be a pipe, or have no end.
  const bytes = await buffer(createReadStream(file, { end: MAX_BYTES }));
  if (bytes.length > MAX_BYTES) throw new Error(`it is larger than ${MAX_BYTES / 1024} KB, the limit for a config.`);
  if (bytes[0] === 0x1f && bytes[1] === 0x8b) throw new Error('it is gzipped. Unpack it.');
  // Text copied from a web page often has no-break spaces.
  const text = decodeText(bytes)
    .replace(/^[ \u00a0]+/gm, (indent) => ' '.repeat(indent.length))
    .replace(/^( *[\w.-]+:)\u00a0/gm, '$1 ');
  const fence = text.search(/^```/m);
  if (fence >= 0) throw new Error(`line ${lineAt(text, fence)} is a Markdown fence. Remove it.`);
  const curly = text.search(/^[^#"'\n]*?(:|-)\s+[“”‘’].*[“”‘’]\s*$/m);
  if (curly >= 0) throw new Error(`line ${lineAt(text, curly)} has a value in curly quotes. Use straight ones.`);
  return text;
}

/** Python's spellings, which YAML 1.2 takes for text. */
function unquoted(value: unknown): unknown {
  if (value === 'None') return null;
  const isNumber = typeof value === 'string' && /^[+-]?\d+(_\d+)+(\.\d*)?$/.test(value);
  return isNumber ? Number(value.replaceAll('_', '')) : value;
}

type Field = { name: string; node: unknown; line: number };

class Reader {
  private readonly targets = new Map<unknown, unknown>();
  private values = 0;

  constructor(
    private readonly file: string,
    private readonly lines: LineCounter,
    document: Document,
  ) {
    // The library looks each alias up with a walk of its own, which is quadratic.
    const anchors = new Map<string, unknown>();
    visit(document, {
      Node: (_, node, ancestors) => {
        // A pair counts as an ancestor too.
        if (ancestors.length > 2 * MAX_DEPTH + 1) this.fail(this.lineOf(node), ADVICE.RESOURCE_EXHAUSTION);
        if (!isAlias(node)) return void (node.anchor && anchors.set(node.anchor, node));
        if (!anchors.has(node.source)) this.fail(this.lineOf(node), 'this alias has no anchor above it');
        this.targets.set(node, anchors.get(node.source));
      },
    });
  }

  entries(given: unknown, path: string[], line: number, depth = 0): Entry[] {
    const node = this.enter(given, line, depth);
    const fields = isMap(node) ? this.fields(node, line, depth) : [];
    if (fields.length > 0 || (isMap(node) && depth === 0)) {
      // Below the top, a dot may belong to a key of the user's own data.
      const parts = (name: string): string[] => (depth === 0 ? name.split('.') : [name]);
      return fields.flatMap((field) =>
        this.entries(field.node, [...path, ...parts(field.name)], field.line, depth + 1),
      );
    }
    const text = isScalar(node) && node.value !== null ? (node.source ?? String(node.value)) : undefined;
    return [{ path, value: this.value(node, line, depth), text, key: path.join('.'), file: this.file, line }];
  }

  private value(given: unknown, line: number, depth: number): unknown {
    const node = this.enter(given, line, depth);
    if (isSeq(node)) return node.items.map((item) => this.value(item, line, depth + 1));
    if (isScalar(node)) return node.type === 'PLAIN' ? unquoted(node.value) : node.value;
    if (!isMap(node)) return null;
    const fields = this.fields(node, line, depth);
    return Object.fromEntries(fields.map((field) => [field.name, this.value(field.node, field.line, depth + 1)]));
  }

  /** A map's own keys, over those that it merges in with `<<`. */
  private fields(given: unknown, line: number, depth: number): Field[] {
    const map = this.enter(given, line, depth);
    if (!isMap(map)) this.fail(line, '<< must be followed by a section or a list of sections');
    const [merged, own] = [new Map<string, Field>(), new Map<string, Field>()];
    for (const { key, value: node } of map.items) {
      const at = this.lineOf(key) ?? line;
      if (!isScalar(key)) this.fail(at, 'a key must be a name');
      const name = String(key.value ?? '');
      if (name.split('.').some((part) => FORBIDDEN.includes(part))) this.fail(at, `the key ${name} is not allowed`);
      if (own.has(name)) this.fail(at, `${name} is already on line ${own.get(name)?.line}`);
      this.enter(key, at, depth);
      if (name !== '<<') own.set(name, { name, node, line: at });
      else {
        const parents = (isSeq(node) ? node.items : [node]).toReversed();
        for (const field of parents.flatMap((parent) => this.fields(parent, at, depth + 1)))
          merged.set(foldName(field.name), field);
      }
    }
    for (const name of own.keys()) merged.delete(foldName(name));
    return [...merged.values(), ...own.values()];
  }

  private enter(node: unknown, line: number, depth: number): unknown {
    if (depth > MAX_DEPTH) this.fail(line, `${ADVICE.RESOURCE_EXHAUSTION}, or an alias holds itself`);
    if (++this.values > MAX_VALUES)
      this.fail(line, `with its aliases written out, the config has more than ${MAX_VALUES} keys and values`);
    return this.targets.get(node) ?? node;
  }

  private lineOf(node: unknown): number | undefined {
    return isNode(node) && node.range ? this.lines.linePos(node.range[0]).line : undefined;
  }

  private fail(line: number | undefined, problem: string): never {
    throw new UsageError(`${this.file}, line ${line ?? 1}: ${problem}`);
  }
}

export async function readEntries(file: string): Promise<Entry[]> {
  const text = await textOf(file).catch((cause: NodeJS.ErrnoException) => {
    const reason = cause.code === 'EISDIR' ? 'it is a folder.' : messageOf(cause);
    throw new UsageError(`cannot read ${file}: ${reason}`, { cause });
  });
  const lines = new LineCounter();
  // Pretty errors quote the line, which may hold a key. `Reader` finds repeated keys, in linear time.
  const options = { lineCounter: lines, prettyErrors: false, uniqueKeys: false, resolveKnownTags: false };
  const document = parseDocument(text, options);
  const [problem] = [...document.errors, ...document.warnings];
  if (problem)
    throw new UsageError(
      `${file}, line ${lines.linePos(problem.pos[0]).line}: ${ADVICE[problem.code] ?? problem.message}`,
    );
  if (!isMap(document.contents))
    throw new UsageError(
      `${file} ${document.contents ? 'must hold sections' : 'is empty. It needs sections'} such as "algorithm:"`,
    );
  const entries = new Reader(file, lines, document).entries(document.contents, [], 1);
  return WRITTEN_BY_FINCH.test(text) ? entries.map((entry) => withAbsolutePath(entry, file)) : entries;
}

/** The entries of `key=value` arguments. A value that is a section replaces that section. */
export function argumentEntries(list: readonly string[]): Entry[] {
  const owner = 'the command line';
  return overridesOf(owner, list).flatMap((override) => {
    const { path, value: written } = override;
    const value = readValue(owner, override) ?? null;
    const key = path.join('.');
    if (!isPlainObject(value))
      return [{ path, value, key, text: written instanceof ArgumentText && value !== null ? written.text : undefined }];
    const parts = overridesOf(owner, value).map((part) => ({ path: [...path, ...part.path], value: part.value }));
    return [
      { path, value: null, key },
      { path, value: {}, key },
      ...parts.map((part) => ({ ...part, key: part.path.join('.') })),
    ];
  });
}
