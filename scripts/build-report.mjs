// Bundles the report's page, uPlot included, into the script and the style sheet that every report inlines.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const licence = readFileSync(createRequire(import.meta.url).resolve('uplot/LICENSE'), 'utf8');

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
