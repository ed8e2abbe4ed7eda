// Names the members of a build's exports by paths, which stay the same however their types are declared or named.
// A path starts at `type NAME` or `value NAME`, and takes these steps:
//   .name     a property or method        (0)   a function's first parameter   []     an element or an entry
//   .new(0)   a constructor's first one   ()    a function's result, awaited   ='a'   a string that is allowed
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { SyntaxKind } from 'typescript/ast';
import { API, ModuleKind, SymbolFlags, TypeFlags } from 'typescript/sync';

export const MEMBERS_FILE = fileURLToPath(new URL('../fixtures/release/members.txt', import.meta.url));

const STEP = /(?:\.new)?\(\d*\)|\.[\w$@-]+|\[\]|='[^']*'/g;

/** Calls `use` with the type checker's view of the package that is built in the folder `build`. */
async function withExports(build, use) {
  const values = await import(pathToFileURL(join(build, 'dist/index.js')).href);
  const entry = join(build, 'dist/index.d.ts');
  const api = new API();
  try {
    const program = api.createProgram([entry], { module: ModuleKind.NodeNext, strict: true, types: [] });
    const { checker } = program.getProject();
    const [roots, symbols] = [new Map(), new Set()];
    for (const alias of checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)))) {
      const symbol = alias.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
      symbols.add(symbol);
      if (symbol.flags & SymbolFlags.Type) roots.set(`type ${alias.name}`, checker.getDeclaredTypeOfSymbol(symbol));
      if (alias.name in values) roots.set(`value ${alias.name}`, checker.getTypeOfSymbol(symbol));
    }
    return use({ checker, roots, symbols });
  } finally {
    api.close();
  }
}

const isThirdParty = ({ declarations }) =>
  declarations.length > 0 && declarations.every(({ path }) => /\/node_modules\/|^bundled:/.test(path));

const isPrivate = ({ name, declarations }) =>
  name.includes('#') ||
  declarations.some((handle) => handle.resolve()?.modifiers?.some(({ kind }) => kind === SyntaxKind.PrivateKeyword));

/** The types that a value of `type` may have, through unions, promises and constraints. `skip` leaves one out. */
function variantsOf(checker, type, skip = (_type) => false) {
  if (!type || skip(type)) return [];
  if (type.isUnionType()) return type.getTypes().flatMap((part) => variantsOf(checker, part, skip));
  if (type.flags & TypeFlags.InstantiableNonPrimitive) {
    const constraint = checker.getBaseConstraintOfType(type);
    return constraint === type ? [] : variantsOf(checker, constraint, skip);
  }
  if (type.isTypeReference() && /^Promise(Like)?$/.test(type.getSymbol()?.name))
    return variantsOf(checker, checker.getTypeArguments(type)[0], skip);
  return [type];
}

/** Each step that leads out of a type, with the type that it leads to. */
function stepsFrom(checker, type) {
  if (type.isStringLiteralType()) return [[`='${type.value}'`]];
  if (!type.isObjectType() && !type.isIntersectionType()) return [];
  const symbol = type.getSymbol();
  if (checker.isArrayLikeType(type) && type.getNumberIndexType()) return [['[]', type.getNumberIndexType()]];
  if (symbol && !(symbol.flags & SymbolFlags.TypeLiteral) && isThirdParty(symbol)) {
    const isCollection = /^(Iterable|ArrayLike|(Readonly)?(Map|Set))$/.test(symbol.name);
    return isCollection ? [['[]', checker.getTypeArguments(type)[/Map/.test(symbol.name) ? 1 : 0]]] : [];
  }
  const parametersOf = (signature, prefix) =>
    signature.getParameters().map((parameter, i) => [`${prefix}(${i})`, checker.getTypeOfSymbol(parameter)]);
  return [
    ...type
      .getProperties()
      .filter((member) => member.name !== 'prototype' && !isThirdParty(member) && !isPrivate(member))
      // The compiler names `[Symbol.iterator]` with a number that varies.
      .map((member) => [`.${member.name.replace(/^__(@\w+)@\d+$/, '$1')}`, checker.getTypeOfSymbol(member)]),
    ...type.getIndexInfos().map(({ valueType }) => ['[]', valueType]),
    ...type.getCallSignatures().flatMap((call) => [...parametersOf(call, ''), ['()', call.getReturnType()]]),
    ...type.getConstructSignatures().flatMap((construct) => parametersOf(construct, '.new')),
  ];
}

/** A line for each path that has named members: the path, a colon, and its members. */
export const listMembers = (build) =>
  withExports(build, ({ checker, roots, symbols }) => {
    const namesOf = (type) => [type.getAliasSymbol(), type.getSymbol()].filter(Boolean);
    // An exported type has lines of its own.
    const isExported = (type) => namesOf(type).some((name) => symbols.has(name) && name.flags & SymbolFlags.Type);
    const lines = [];
    const visit = (path, types, above) => {
      const skip = (type) => above.length > 0 && (above.includes(type) || isExported(type));
      const variants = [...new Set(types.flatMap((type) => variantsOf(checker, type, skip)))];
      const steps = variants.flatMap((type) => stepsFrom(checker, type));
      const names = [...new Set(steps.map(([step]) => step))].sort();
      const members = names.filter((step) => /^[.=]/.test(step) && !step.startsWith('.new('));
      if (members.length > 0 || above.length === 0) lines.push([`${path}:`, ...members].join(' '));
      for (const name of names) {
        const next = steps.filter(([step]) => step === name).map(([, type]) => type);
        visit(path + name, next, [...above, ...types, ...variants]);
      }
    };
    for (const name of [...roots.keys()].sort()) visit(name, [roots.get(name)], []);
    return lines;
  });

/** The paths in the lines of `listMembers` that a build lacks. */
export const missingMembers = (build, lines) =>
  withExports(build, ({ checker, roots }) => {
    const known = new Map();
    const cachedSteps = (type) => known.get(type) ?? known.set(type, stepsFrom(checker, type)).get(type);
    const follow = (types, step) =>
      types
        .flatMap((type) => variantsOf(checker, type))
        // A type that allows any string allows each one.
        .flatMap((type) => (step[0] === '=' && type.flags & TypeFlags.String ? [[step]] : cachedSteps(type)))
        .filter(([name]) => name === step)
        .map(([, type]) => type);

    const missing = lines.flatMap((line) => {
      const [, root, steps, members] = line.match(/^(\w+ [\w$]+)(\S*?):(.*)$/);
      if (!roots.has(root)) return [root];
      let [path, types] = [root, [roots.get(root)]];
      for (const step of steps.match(STEP) ?? []) {
        [path, types] = [path + step, follow(types, step)];
        if (types.length === 0) return [path];
      }
      return (members.match(STEP) ?? []).filter((step) => follow(types, step).length === 0).map((step) => path + step);
    });
    return [...new Set(missing)];
  });
