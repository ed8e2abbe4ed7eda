// Bundles the report's page, uPlot included, into the script and the style sheet that every report inlines.
// It also copies the font in which a GIF shows text.
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** @param {string} path */
const read = (path) => readFileSync(createRequire(import.meta.url).resolve(path), 'utf8');
const licence = read('uplot/LICENSE');

await build({
  absWorkingDir: fileURLToPath(new URL('..', import.meta.url)),
  entryPoints: [
    { in: 'src/tracking/report/page/main.ts', out: 'page' },
    { in: 'src/tracking/report/page/style.css', out: 'page' },
  ],
  outdir: 'dist/report',
  bundle: true,
  minify: true,
  format: 'iife',
  target: 'es2022',
  // A browser turns CRLF into LF before it checks the script against the page's hash of it.
  banner: { js: `/*! Includes uPlot.\n\n${licence.replaceAll('\r', '').trim()}\n*/` },
  logLevel: 'warning',
});

const { glyphs } = JSON.parse(read('js-pixel-fonts/data/seven-plus.json'));
const font = { source: 'Seven Plus, from js-pixel-fonts', licence: read('js-pixel-fonts/LICENSE'), glyphs };
writeFileSync(new URL('../dist/report/font.json', import.meta.url), JSON.stringify(font));
