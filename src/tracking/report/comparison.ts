// Turns several runs into the data of the page that compares them.
import { isRecord } from '../../core/options.js';
import { measureOf } from '../../env/measures.js';
import type { GenerationRecord } from '../../evolution/strategy.js';
import { type Band, type ComparisonData, ELITE, MEDIAN, minMedianMax, type Scalar } from './data.js';
import { rounded } from './data-encoder.js';
import type { ReportContents } from './html.js';
import { HIDDEN_VALUE, leavesOf, settingsOf, shownOption } from './settings.js';

export interface ComparedRun extends Pick<ReportContents, 'config' | 'history' | 'status'> {
  name: string;
  /** What only the run's config file says, such as the environment's options. */
  options: Record<string, unknown>;
}

const MAX_POINTS = 250;
const MAX_CHARTS = 100;
/** The settings that runs of one group may differ in: the seed, and where the work was done. */
const IGNORED = /^(workers|cluster)(\.|$)|(^|\.)seed$/;

/** Each of a run's settings: its value, and what the page may show of it. */
type Settings = Map<string, { value: Scalar; shown: Scalar | undefined }>;

function startingSettingsOf({ config, history, options }: ComparedRun): Settings {
  // A resumed run's config has the hyperparameters and widths that its first member had evolved by then.
  const [{ hp: first, hidden }] = history[0].members;
  // A learning rate that is searched may have been steered within the first generation.
  const hp = isRecord(config.search) && config.search.lr && config.totalSteps ? { ...first, lr: undefined } : first;
  const start = { ...config, hp, net: { ...(config.net as object), hidden } };
  const shown = settingsOf(start);
  const settings: Settings = new Map();
  for (const [name, value] of leavesOf('', start)) settings.set(name, { value, shown: shown[name] ?? HIDDEN_VALUE });
  for (const [name, value] of leavesOf('', options)) settings.set(name, { value, shown: shownOption(name, value) });
  return new Map([...settings].filter(([name]) => !IGNORED.test(name)));
}

function differingNames(all: readonly Settings[]): string[] {
  const names = [...new Set(all.flatMap((settings) => [...settings.keys()]))];
  return names.filter((name) => all.some((settings) => settings.get(name)?.value !== all[0].get(name)?.value));
}

/** Runs with the same settings and the same seed stay apart, since they differ in something that was not recorded. */
function groupsOf(runs: readonly ComparedRun[]): { settings: Settings; runs: ComparedRun[] }[] {
  const groups: ReturnType<typeof groupsOf> = [];
  for (const run of runs) {
    const settings = startingSettingsOf(run);
    const group = groups.find(
      (each) =>
        differingNames([each.settings, settings]).length === 0 &&
        each.runs.every(({ config }) => config.seed !== run.config.seed),
    );
    if (group) group.runs.push(run);
    else groups.push({ settings, runs: [run] });
  }
  return groups;
}

/** The smallest of 1, 2, 5, 10, 20, … steps with which `MAX_POINTS` points reach `steps`. */
function strideFor(steps: number): number {
  const least = Math.max(1, steps / MAX_POINTS);
  const unit = 10 ** Math.floor(Math.log10(least));
  return unit * ([1, 2, 5].find((factor) => factor * unit >= least) ?? 10);
}

function valueIn({ eliteFitness, members }: GenerationRecord, chart: string): number | undefined {
  const values =
    chart === ELITE
      ? [eliteFitness]
      : members.map(({ fitness, metrics }) => (chart === MEDIAN ? fitness : metrics[chart]));
  return minMedianMax(values)?.[1];
}

/** At each multiple of `stride`, the run's latest value. */
function sampled({ history }: ComparedRun, chart: string, stride: number, points: number): (number | undefined)[] {
  let latest: number | undefined;
  let next = 0;
  return Array.from({ length: points }, (_, index) => {
    while (history[next]?.steps <= (index + 1) * stride) latest = valueIn(history[next++], chart) ?? latest;
    return latest;
  });
}

/** The user's own measures come first. */
function metricNamesOf(runs: readonly ComparedRun[]): string[] {
  const names = new Set<string>();
  for (const { members } of runs.flatMap(({ history }) => history))
    for (const { metrics } of members) for (const name in metrics) names.add(name);
  const rank = (name: string): number => (measureOf(name) ? 0 : name === 'trainReturn' ? 1 : 2);
  return [...names].sort((a, b) => rank(a) - rank(b)).slice(0, MAX_CHARTS);
}

const lastOf = ({ history }: ComparedRun): GenerationRecord => history[history.length - 1];

/** Each run must have finished a generation. */
export function comparisonOf(runs: readonly ComparedRun[]): Omit<ComparisonData, 'version'> {
  const groups = groupsOf(runs);
  const differing = differingNames(groups.map(({ settings }) => settings));
  const stepsOf = (some: readonly ComparedRun[]): number => Math.max(...some.map((run) => lastOf(run).steps));
  const stride = strideFor(stepsOf(runs));
  const points = Math.ceil(stepsOf(runs) / stride);
  // A run that has ended keeps its last value, so that a band does not drift towards the runs that took longest.
  const bandOf = (group: readonly ComparedRun[], chart: string): Band => {
    const curves = group.map((run) => sampled(run, chart, stride, Math.ceil(stepsOf(group) / stride)));
    return Array.from({ length: points }, (_, index) => {
      const stats = minMedianMax(curves.map((curve) => curve[index]));
      return stats ? [rounded(stats[0]), rounded(stats[1]), rounded(stats[2])] : null;
    });
  };
  return {
    stride,
    differing,
    groups: groups.map((group) => ({
      algo: String(group.settings.get('algo')?.shown),
      envName: String(group.settings.get('envName')?.shown),
      values: differing.map((name) => group.settings.get(name)?.shown ?? null),
      runs: group.runs.map((run) => {
        const { generation, steps, seconds, eliteFitness } = lastOf(run);
        const { name, status, config } = run;
        return { name, status, seed: String(config.seed), generation, steps, seconds, eliteFitness };
      }),
    })),
    charts: [ELITE, MEDIAN, ...metricNamesOf(runs)].map((name) => ({
      name,
      bands: groups.map((group) => bandOf(group.runs, name)),
    })),
  };
}
