// Joins the modules that `import 'finch-rl'` loads into dist/bundle.js, since Node spends longer finding and linking
// some 250 files than running them. Each one's own file in dist becomes a list of re-exports from the bundle, so it is
// still there to be imported by name, and a thread still has one instance of it. Runs after the compiler.
import { readFileSync, writeFileSync } from 'node:fs';
import { posix, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { init, parse } from 'es-module-lexer';
import { build, transform } from 'esbuild';
import { withClassNames } from './class-names.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));
process.chdir(root);

/**
 * Dependencies that are copied into the bundle: each has many small files, and users never see its objects.
 * TensorFlow.js must stay the user's own instance.
 */
const INLINED = ['zod', 'csv-stringify'];
/**
 * Modules kept out of the bundle, which import only each other. The command line and new threads need the first four
 * early, and the text of the last two is copied into exported modules.
 */
const SEPARATE = [
  'src/core/service.ts',
  'src/core/text.ts',
  'src/core/warn.ts',
  'src/storage/package.ts',
  'src/agent/acting/sampling.ts',
  'src/games/search-tree.ts',
];
/** Portable files that import packages, each with the file that exports the same names and loads faster in Node. */
const NODE_VERSIONS = new Map([
  ['src/core/packages.ts', 'src/node/packages/core.ts'],
  ['src/engine/tfjs.ts', 'src/node/packages/tfjs.ts'],
]);

/** @param {string} path */
const fromRoot = (path) => relative(root, path).replaceAll(sep, '/');
/** @param {string} source */
const compiled = (source) => source.replace(/\.ts$/, '.js');

/**
 * Decides what goes into the bundle, and swaps in the files of `NODE_VERSIONS`.
 * @type {import('esbuild').Plugin}
 */
const boundary = {
  name: 'boundary',
  setup(bundler) {
    bundler.onResolve({ filter: /./ }, ({ path, importer, resolveDir, kind }) => {
      if (kind === 'entry-point' || fromRoot(importer).includes('node_modules/')) return undefined;
      if (path === 'finch:meta') return { path: compiled(fromRoot(importer)), namespace: 'meta' };
      const later = kind === 'dynamic-import';
      if (!path.startsWith('.')) return !later && INLINED.includes(path.split('/')[0]) ? undefined : { external: true };
      const source = posix.join(fromRoot(resolveDir), path).replace(/\.js$/, '.ts');
      return later || SEPARATE.includes(source) ? { path: `./${compiled(source)}`, external: true } : undefined;
    });
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      const version = NODE_VERSIONS.get(fromRoot(path));
      return version ? { contents: `export * from './${compiled(version)}';`, resolveDir: root } : undefined;
    });
  },
};

/**
 * Gives each module the `import.meta` of its own file, by which workers are told what to load.
 * @type {import('esbuild').Plugin}
 */
const ownMeta = {
  name: 'own-meta',
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      const text = readFileSync(path, 'utf8');
      if (!text.includes('import.meta')) return undefined;
      const { code } = await transform(text, {
        loader: 'ts',
        define: { 'import.meta': 'importMeta' },
        tsconfigRaw: readFileSync('tsconfig.json', 'utf8'),
      });
      return { contents: `import importMeta from 'finch:meta';\n${code}` };
    });
    bundler.onLoad({ filter: /./, namespace: 'meta' }, ({ path }) => ({
      contents: `export default { ...import.meta, url: new URL(${JSON.stringify(`./${path}`)}, import.meta.url).href };`,
    }));
  },
};

/**
 * Leaves out zod's messages in other languages, which nothing selects and which would be a fifth of the bundle.
 * @type {import('esbuild').Plugin}
 */
const englishOnly = {
  name: 'english-only',
  setup(bundler) {
    bundler.onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({
      contents: "export { default as en } from './en.js';",
    }));
  },
};

/** @type {import('esbuild').BuildOptions & { metafile: true }} */
const common = { format: 'esm', platform: 'node', target: 'node20.6', metafile: true, logLevel: 'warning' };

/** The modules that the package's entry imports, however indirectly, each with the names that it exports. */
async function findModules() {
  const dry = { ...common, write: false, outdir: 'dist', outbase: '.' };
  const graph = await build({ ...dry, entryPoints: ['index.ts'], bundle: true, plugins: [boundary] });
  const entryPoints = Object.keys(graph.metafile.inputs).filter((path) => !path.includes('node_modules/'));
  const { metafile } = await build({ ...dry, entryPoints });
  return Object.values(metafile.outputs).map(({ entryPoint = '', exports }) => ({
    file: compiled(entryPoint),
    names: exports.map((name) => ({ name, shared: `${name}$${entryPoint.slice(0, -3).replace(/\W/g, '_')}` })),
  }));
}

/**
 * Sends each `import()` through a file of its own. tsx rewrites any file that has one, on every run, which for the
 * bundle takes half a second.
 * @param {string} code
 */
async function withoutDynamicImports(code) {
  await init;
  const ends = parse(code)[0].flatMap(({ d, ss }) => (d >= 0 ? [ss + 'import'.length] : []));
  const pieces = [0, ...ends].map((start, index) => code.slice(start, ends[index]));
  return `import importLater from './import-later.js';\n${pieces.join('Later')}`;
}

/** @param {string[]} packages */
function noticeFor(packages) {
  const licences = packages.map((name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, 'utf8')}`);
  return `/*! This file includes these packages.\n\n${licences.join('\n')}*/\n`;
}

const modules = await findModules();
// The entry goes first, so that the modules run in the order in which Node would run them.
const reexports = modules.map(
  ({ file, names }) => `export { ${names.map(({ name, shared }) => `${name} as ${shared}`)} } from './${file}';`,
);
const { outputFiles } = await build({
  ...common,
  stdin: { contents: ["import './index.js';", ...reexports].join('\n'), resolveDir: root },
  bundle: true,
  plugins: [boundary, ownMeta, englishOnly],
  write: false,
});
writeFileSync('dist/import-later.js', 'export default (specifier, options) => import(specifier, options);\n');
writeFileSync(
  'dist/bundle.js',
  (await withoutDynamicImports(withClassNames(outputFiles[0].text))) + noticeFor(INLINED),
);

// Node can't load the module that registers TensorFlow.js's gradients. The layers package has a copy of it, but is ten
// times as large as this one.
await build({
  ...common,
  format: 'cjs',
  entryPoints: ['@tensorflow/tfjs-core/dist/register_all_gradients.js'],
  outfile: 'dist/gradients.cjs',
  bundle: true,
  minifyWhitespace: true,
  legalComments: 'eof',
});

// @exodus/bytes declares Node 20.19, though the part in use runs on 20.6. It is copied in, since as a dependency it would
// fail an install that enforces engines on 20.6.
await build({
  ...common,
  entryPoints: ['src/storage/unicode.ts'],
  outfile: 'dist/src/storage/unicode.js',
  bundle: true,
  footer: { js: noticeFor(['@exodus/bytes']) },
});

for (const { file, names } of modules) {
  const bundle = posix.relative(posix.dirname(file), 'bundle.js').replace(/^(?!\.)/, './');
  const lines = names.map(({ name, shared }) => `  ${shared} as ${name},\n`);
  writeFileSync(`dist/${file}`, `export {\n${lines.join('')}} from '${bundle}';\n`);
}
