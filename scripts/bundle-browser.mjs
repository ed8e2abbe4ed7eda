// Builds dist/browser, which bundlers choose through the package's `browser` condition. Its exports are read from
// index.ts, so the two entries always have the same names.
//
//   index.js  Only re-exports, so that a bundler drops whichever of the next two a page does not use.
//   light.js  The spaces and `Random`, with the modules that they import.
//   main.js   All the rest, with the kernels. It has no `import()`, which Vite refuses in a Web Worker.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { posix, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, transform } from 'esbuild';
import { withClassNames } from './class-names.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));
process.chdir(root);

const LIGHT = ['src/env/spaces.ts', 'src/core/random.ts'];
/** A development dependency that is copied into main.js. The page's own bundler finds the other packages. */
const INLINED = '@noble/hashes';
/** Language models are portable code, but their weights and tokenizers come from files. */
const LANGUAGE_MODELS = { files: /^(src\/llm\/|algorithms\/agent-trainer)/, names: /^finetuneLlm/ };

/** @param {string} path */
const fromRoot = (path) => relative(root, path).replaceAll(sep, '/');
/** @param {string} file */
const specifierOf = (file) => `./${file.replace(/\.ts$/, '.js')}`;
/** The name under which light.js exports something of one of its modules. @param {string} file @param {string} name */
const sharedName = (file, name) => `${name}$${file.slice(0, -3).replace(/\W/g, '_')}`;

/**
 * Leaves packages outside, and swaps in the text that `replacements` has for a file.
 * @param {Map<string, string>} replacements
 * @returns {import('esbuild').Plugin}
 */
function boundary(replacements) {
  return {
    name: 'boundary',
    setup(bundler) {
      bundler.onResolve({ filter: /^[^.]/ }, ({ path, kind }) => {
        if (kind === 'entry-point' || path.startsWith(INLINED)) return undefined;
        if (path === 'finch:light') return { path: './light.js', external: true };
        return kind === 'dynamic-import' ? { path, namespace: 'absent' } : { external: true };
      });
      bundler.onLoad({ filter: /./, namespace: 'absent' }, ({ path }) => ({
        contents: `throw new Error(${JSON.stringify(`${path} needs Node.js`)});`,
      }));
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
        const contents = replacements.get(fromRoot(path));
        return contents === undefined ? undefined : { contents, resolveDir: root };
      });
    },
  };
}

/** @type {import('esbuild').BuildOptions & { metafile: true, write: false }} */
const common = { format: 'esm', target: 'es2022', metafile: true, write: false, logLevel: 'warning' };
/** Portable files that import packages, each with the code that gives the same names in fewer bytes. */
const BROWSER_VERSIONS = new Map([
  ['src/core/packages.ts', "export * from './src/browser/packages.js';"],
  ['src/engine/tfjs.ts', "export * from './src/browser/tfjs.js';"],
]);

/**
 * @param {string[]} lines The entry's code.
 * @param {Map<string, string>} replacements
 * @param {Record<string, string>} [define]
 */
async function bundle(lines, replacements, define) {
  const stdin = { contents: lines.join('\n'), resolveDir: root };
  const built = await build({ ...common, stdin, bundle: true, plugins: [boundary(replacements)], define });
  return { code: withClassNames(built.outputFiles[0].text), inputs: built.metafile.inputs };
}

/** The values that index.ts exports: each one's public name, and its file and name there. */
async function publicExports() {
  const { code } = await transform(readFileSync('index.ts', 'utf8'), { loader: 'ts' });
  return [...code.matchAll(/export \{([^}]*)\} from "([^"]+)"/g)].flatMap(([, list, from]) =>
    [...list.matchAll(/(\w+)(?: as (\w+))?/g)].map(([, local, name = local]) => ({
      name,
      local,
      file: posix.normalize(from).replace(/\.js$/, '.ts'),
    })),
  );
}

const { inputs: graph } = await bundle(["export * from './index.js';"], BROWSER_VERSIONS);

/** The files and packages that these import, however indirectly, and themselves. @param {string[]} files */
function reachedFrom(files) {
  const reached = new Set(files);
  for (const file of reached) for (const { path } of graph[file]?.imports ?? []) reached.add(path);
  return [...reached];
}

/** @param {{ name: string, file: string }} exported */
function needsNode({ name, file }) {
  if (LANGUAGE_MODELS.files.test(file) || LANGUAGE_MODELS.names.test(name)) return true;
  return reachedFrom([file]).some((path) => path.startsWith('node:'));
}

// main.js takes the light modules from light.js, so that a page has one instance of each.
const lightFiles = reachedFrom(LIGHT).filter((file) => file in graph);
const { metafile } = await build({ ...common, entryPoints: lightFiles, outdir: 'dist', outbase: '.' });
const lightModules = Object.values(metafile.outputs).map(({ entryPoint: file = '', exports }) => ({ file, exports }));
const light = await bundle(
  lightModules.map(
    ({ file, exports }) =>
      `export { ${exports.map((name) => `${name} as ${sharedName(file, name)}`)} } from '${specifierOf(file)}';`,
  ),
  BROWSER_VERSIONS,
);
const fromLight = new Map(
  lightModules.map(({ file, exports }) => [
    file,
    `export { ${exports.map((name) => `${sharedName(file, name)} as ${name}`)} } from 'finch:light';`,
  ]),
);

const exported = await publicExports();
const main = await bundle(
  [
    "import './src/browser/install.js';",
    "import { needsNode } from './src/browser/needs-node.js';",
    ...exported
      .filter(({ file }) => !fromLight.has(file))
      .map(({ name, local, file }) =>
        needsNode({ name, file })
          ? `export const ${name} = needsNode('${name}');`
          : `export { ${local} as ${name} } from '${specifierOf(file)}';`,
      ),
  ],
  new Map([...BROWSER_VERSIONS, ...fromLight]),
  {
    // A script that is no module has no `import.meta`, and Vite would take a URL built on it for an asset.
    'import.meta.url': '"finch-rl:/"',
    KERNELS_BASE64: JSON.stringify(readFileSync('dist/kernels.wasm', 'base64')),
  },
);
const index = exported.map(({ name, local, file }) =>
  fromLight.has(file)
    ? `export { ${sharedName(file, local)} as ${name} } from './light.js';\n`
    : `export { ${name} } from './main.js';\n`,
);

const licence = readFileSync(`node_modules/${INLINED}/LICENSE`, 'utf8');
mkdirSync('dist/browser', { recursive: true });
writeFileSync('dist/browser/light.js', light.code);
writeFileSync('dist/browser/main.js', `${main.code}/*! This file includes ${INLINED}.\n\n${licence}*/\n`);
writeFileSync('dist/browser/index.js', index.join(''));
// The package's own package.json can't say this, since Node's modules are imported for their effects.
writeFileSync('dist/browser/package.json', '{ "type": "module", "sideEffects": false }\n');
