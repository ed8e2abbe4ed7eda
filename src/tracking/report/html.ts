import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { GenerationRecord } from '../../evolution/strategy.js';
import { readRegularFile, writeAtomically } from '../../storage/files.js';
import { PACKAGE, packageVersion } from '../../storage/package.js';
import type { RunInfo } from '../../training/loop/logger.js';
import type { ComparisonData, PageData, RunProgress } from './data.js';
import { PageDataEncoder, scriptSafeJson } from './data-encoder.js';
import { settingsOf } from './settings.js';

export interface ReportContents extends RunProgress, Pick<PageData, 'takes' | 'remark'> {
  config: RunInfo['config'];
  history: readonly GenerationRecord[];
}

/** The HTML report of one run or of several. Their data enters the page only as JSON, never as markup. */
export class ReportFile {
  private readonly encoder = new PageDataEncoder();
  private readonly version = packageVersion();

  private constructor(
    private readonly path: string,
    private readonly before: string,
    private readonly after: string,
  ) {}

  static async open(path: string): Promise<ReportFile> {
    const asset = async (name: string): Promise<string> =>
      String(await readRegularFile("the report's built page", join(PACKAGE, 'report', name)));
    const [script, style] = await Promise.all([asset('page.js'), asset('page.css')]);
    const hash = createHash('sha256').update(script).digest('base64');
    const before = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-${hash}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Finch report</title>
<link rel="icon" href="data:,">
<style>${style}</style>
</head>
<body>
<noscript>This report needs JavaScript to draw its charts.</noscript>
<script type="application/json" id="data">`;
    return new ReportFile(path, before, `</script>\n<script>${script}</script>\n</body>\n</html>\n`);
  }

  async write({ config, history, status, at, steps, takes, remark }: ReportContents): Promise<void> {
    const rest = { version: this.version, settings: settingsOf(config), status, at, steps, takes, remark };
    await writeAtomically(this.path, [this.before, this.encoder.json(history, rest), this.after]);
  }

  async writeComparison(data: Omit<ComparisonData, 'version'>): Promise<void> {
    await writeAtomically(this.path, [this.before, scriptSafeJson({ ...data, version: this.version }), this.after]);
  }
}
