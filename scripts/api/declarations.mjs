import { dirname } from 'node:path';
import { SyntaxKind } from 'typescript/ast';
import { API, ModuleKind, SymbolFlags } from 'typescript/sync';

/** @typedef {import('typescript/ast').Node} Node */
/** @typedef {import('typescript/sync').Symbol} TsSymbol */

/**
 * The top-level statement of a declaration, or undefined for a member, a parameter or the like.
 * @param {Node} node
 */
function statementOf(node) {
  const statement = node.kind === SyntaxKind.VariableDeclaration ? node.parent.parent : node;
  return statement.parent?.kind === SyntaxKind.SourceFile ? statement : undefined;
}

/**
 * @param {Node} node
 * @param {Node[]} found
 */
function identifiersIn(node, found = []) {
  if (node.kind === SyntaxKind.Identifier) found.push(node);
  node.forEachChild((child) => void identifiersIn(child, found));
  return found;
}

/**
 * A statement as the compiler printed it, without what users can't depend on: comments, private members and paths.
 * @param {Node} statement
 */
function textOf(statement) {
  return statement
    .getText()
    .replace(/^ *\/\*\*[\s\S]*?\*\/\n/gm, '')
    .replace(/^ *private (?!constructor).*;\n/gm, '')
    .replace(/import\(["']\.[^)]*\)\./g, '')
    .replace(/^(export )?(declare )?/, '');
}

/**
 * The declarations of what a `.d.ts` file exports, by name; and those in its folder that they refer to, however
 * indirectly, since a change to one of those changes an export too.
 * @param {string} entry
 */
export function listDeclarations(entry) {
  const folder = `${dirname(entry).replaceAll('\\', '/')}/`;
  const api = new API();
  try {
    const program = api.createProgram([entry], { module: ModuleKind.NodeNext, types: [] });
    const { checker } = program.getProject();
    /** @param {TsSymbol} symbol */
    const targetOf = (symbol) => (symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
    /** @param {TsSymbol} symbol */
    const statementsOf = (symbol) =>
      symbol.declarations.flatMap((handle) => {
        const node = handle.path.toLowerCase().startsWith(folder.toLowerCase()) ? handle.resolve() : undefined;
        return (node && statementOf(node)) ?? [];
      });

    const file = program.getSourceFile(entry);
    const module = file && checker.getSymbolAtLocation(file);
    if (!module) throw new Error(`${entry} is not a module. Run npm run build.`);
    const exports = checker.getExportsOfModule(module).map((alias) => ({ name: alias.name, symbol: targetOf(alias) }));

    // A set's iterator also visits what is added along the way.
    const reached = new Set(exports.map(({ symbol }) => symbol));
    for (const symbol of reached) {
      const identifiers = statementsOf(symbol).flatMap((statement) => identifiersIn(statement));
      if (identifiers.length === 0) continue;
      for (const used of new Set(checker.getSymbolAtLocation(identifiers))) if (used) reached.add(targetOf(used));
    }
    for (const { symbol } of exports) reached.delete(symbol);

    /** @param {{ name: string, symbol: TsSymbol }[]} entries */
    const print = (entries) =>
      entries
        .flatMap(({ name, symbol }) => {
          const lines = statementsOf(symbol).map(textOf);
          if (name !== symbol.name) lines.push(`export { ${symbol.name} as ${name} };`);
          return lines.length > 0 ? [{ key: `${name} ${lines[0]}`, text: lines.join('\n') }] : [];
        })
        .sort((a, b) => (a.key < b.key ? -1 : 1))
        .map(({ text }) => text);
    return { exported: print(exports), referred: print([...reached].map((symbol) => ({ name: symbol.name, symbol }))) };
  } finally {
    api.close();
  }
}
