// AgileRL's keys for a language model that plays several turns. In Finch that is AgentTrainer's job.
import { type Entry, isAt, refuse, type Warnings } from './entry.js';

const ADVICE =
  'For several turns, start from "finch train agent --dry-run": agent_trainer.env_class names the environment (GuessNumberEnv, FrozenLakeEnv, ToolEnv or your module), and rollout.max_turns limits its turns';

/** Whether an entry names one of GEM's environments, such as `game:Sudoku-v0-hard`, which AgileRL plays in Python. */
const isGemName = (entry: Entry): boolean => isAt(entry, 'environment.name') && /^\w+:\w/.test(String(entry.value));

function asksForTurns(entry: Entry): boolean {
  if (isAt(entry, 'environment.max_turns')) return Number(entry.value) > 1;
  return isGemName(entry) || (isAt(entry, 'environment.env_type') && /^multi.?turn$/i.test(String(entry.value)));
}

export const withoutMultiTurnKeys = (entries: Entry[]): Entry[] => entries.filter((entry) => !asksForTurns(entry));

/** Refuses a config that describes only a multi-turn task. One that has a dataset or a task of Finch's gets a warning. */
export function checkMultiTurnKeys(entries: Entry[], warnings: Warnings): void {
  const asking = entries.filter(asksForTurns);
  if (asking.length === 0) return;
  const hasRows = withoutMultiTurnKeys(entries).some(
    (entry) => entry.value !== null && (isAt(entry, 'environment.dataset') || isAt(entry, 'environment.name')),
  );
  const [first, ...others] = asking;
  const company = others.length > 0 ? `(with ${others.map(({ key }) => key).join(' and ')}) ` : '';
  if (!hasRows)
    refuse(
      first,
      `${company}asks for a multi-turn environment in Python. ${ADVICE}. For one turn, give environment.dataset, or a task as environment.name`,
    );
  for (const entry of asking) warnings.ignored(entry, `each row gets one answer. ${ADVICE}`);
}
