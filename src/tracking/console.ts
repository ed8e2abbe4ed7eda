import { argMax } from '../core/statistics.js';
import { printable } from '../core/text.js';
import { EVAL_INFO, measureOf } from '../env/measures.js';
import { agentFitnessesOf, type GenerationRecord, type MemberRecord } from '../evolution/strategy.js';
import type { Logger, RunInfo, RunSummary } from '../training/loop/logger.js';
import { STOP_LABELS } from '../training/loop/stopping.js';

type Output = Pick<NodeJS.WriteStream, 'write' | 'isTTY' | 'columns'>;

const CLEAR_LINE = '\r\x1b[2K';
const BAR_WIDTH = 24;
const PLAIN_PROGRESS_MS = 30_000;
const MAX_SHOWN_MEASURES = 6;

function grouped(value: number): string {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');
}

function short(value: number | boolean | string | undefined): string {
  if (typeof value !== 'number') return String(value ?? '-');
  return Math.abs(value) >= 1000 ? value.toFixed(0) : String(Number(value.toPrecision(Math.abs(value) < 1 ? 3 : 4)));
}

function fitnessOf(member: MemberRecord): string {
  if (member.fitness === -Infinity) return 'diverged';
  const own = Object.values(agentFitnessesOf(member)).map(short);
  return short(member.fitness) + (own.length > 0 ? ` (${own.join(', ')})` : '');
}

/** The first measures of the fittest member: from its scoring episodes, or from training if it played none. */
function measuresOf(members: readonly MemberRecord[]): string {
  const { metrics } = members[argMax(members.map(({ fitness }) => fitness))];
  const all = Object.keys(metrics).filter(measureOf);
  const scored = all.filter((metric) => metric.startsWith(EVAL_INFO));
  const shown = (scored.length > 0 ? scored : all).slice(0, MAX_SHOWN_MEASURES);
  const text = shown.map((metric) => `${measureOf(metric)} ${short(metrics[metric])}`).join(', ');
  return text && `best member${scored.length > 0 ? '' : ' in training'}: ${text}`;
}

function duration(seconds: number): string {
  if (!Number.isFinite(seconds)) return '?';
  const total = Math.round(seconds);
  if (total < 60) return `${total}s`;
  const minutes = Math.floor(total / 60);
  return minutes < 60 ? `${minutes}m ${total % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** On a terminal, a progress bar and a table per generation. Anywhere else, one plain line per generation. */
export class ConsoleLogger implements Logger {
  private totalSteps = 0;
  private maxSeconds = Infinity;
  /** What a member's fitness is called. */
  private measure = 'fitness';
  private firstSteps = 0;
  private started = 0;
  private lastLine = 0;

  /** `searched` names the hyperparameters to show. */
  constructor(
    private readonly searched: readonly string[],
    private readonly output: Output = process.stderr,
  ) {}

  start({ config, totalSteps, history }: RunInfo): void {
    this.totalSteps = totalSteps;
    this.maxSeconds = Number(config.maxSeconds ?? Infinity);
    this.measure = config.players ? 'rating' : 'fitness';
    this.firstSteps = history.at(-1)?.steps ?? 0;
    this.started = performance.now();
    const where =
      config.workers === 0 ? 'the calling thread' : `${config.workers} worker thread${config.workers === 1 ? '' : 's'}`;
    const verb = history.length > 0 ? `Resuming after generation ${history.length}:` : 'Training';
    this.print([`${verb} ${config.size} × ${config.algo} on ${config.envName}, on ${where}, with seed ${config.seed}`]);
  }

  progress(steps: number): void {
    if (!this.output.isTTY) {
      if (performance.now() - this.lastLine > PLAIN_PROGRESS_MS) this.print([this.progressText(steps)]);
      return;
    }
    const share = Math.min(1, Math.max(steps / this.totalSteps, this.seconds / this.maxSeconds));
    const bar = '█'.repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
    const line = `${bar} ${String(Math.floor(share * 100)).padStart(3)}%  ${this.progressText(steps)}`;
    this.output.write(CLEAR_LINE + line.slice(0, (this.output.columns || 80) - 1));
  }

  generation(record: GenerationRecord): void {
    const { generation, members, eliteFitness, steps } = record;
    const measures = measuresOf(members);
    if (!this.output.isTTY) {
      this.print([
        `generation ${generation}: ${this.measure} ${members.map(fitnessOf).join(' ')}; elite ${short(eliteFitness)}; ${measures && `${measures}; `}${this.progressText(steps)}`,
      ]);
      return;
    }
    this.print([
      '',
      `Generation ${generation}: elite ${short(eliteFitness)} (id ${record.eliteId})`,
      ...this.table(members),
      ...(measures ? [`  ${measures}`.slice(0, this.output.columns || 80)] : []),
    ]);
    this.progress(steps);
  }

  end({ stopReason, eliteFitness, steps }: RunSummary): void {
    const elite = eliteFitness === -Infinity ? '' : ` Elite ${this.measure}: ${short(eliteFitness)}.`;
    this.print([`${STOP_LABELS[stopReason]} after ${grouped(steps)} steps and ${this.seconds.toFixed(1)} s.${elite}`]);
  }

  private get seconds(): number {
    return (performance.now() - this.started) / 1000;
  }

  private progressText(steps: number): string {
    const rate = (steps - this.firstSteps) / this.seconds;
    const left = Math.min((this.totalSteps - steps) / rate, this.maxSeconds - this.seconds);
    return `${grouped(steps)} steps, ${rate < 10 ? rate.toPrecision(2) : grouped(rate)} steps/s, ${duration(Math.max(0, left))} left`;
  }

  private table(members: readonly MemberRecord[]): string[] {
    const rows = [
      ['id', 'parent', this.measure, 'train', 'mutation', 'hidden', ...this.searched],
      ...members.map((member) => [
        String(member.id),
        String(member.parent ?? '-'),
        fitnessOf(member),
        short(member.metrics.trainReturn),
        member.mutation,
        Object.values(member.hidden)
          .find((widths) => widths.length > 0)
          ?.join('×') ?? '-',
        ...this.searched.map((name) => short(member.hp[name])),
      ]),
    ];
    const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
    // Columns that would wrap are left out.
    let used = 0;
    const fitting = widths.filter((width) => {
      used += width + 2;
      return used <= (this.output.columns || 80);
    });
    return rows.map((row) => fitting.map((width, column) => row[column].padStart(width + 2)).join(''));
  }

  private print(lines: string[]): void {
    this.lastLine = performance.now();
    // Names come from users and files.
    const text = lines.map((line) => printable(line, { oneLine: true })).join('\n');
    this.output.write(`${this.output.isTTY ? CLEAR_LINE : ''}${text}\n`);
  }
}
