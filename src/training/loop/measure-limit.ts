import { admit, measureOf } from '../../env/measures.js';
import type { GenerationRecord, MemberRecord } from '../../evolution/strategy.js';

function measuresOf(members: readonly MemberRecord[]): string[] {
  return members.flatMap(({ metrics }) => Object.keys(metrics).flatMap((metric) => measureOf(metric) ?? []));
}

/** Drops the measures beyond the run's limit, so that names that keep changing can't add columns and charts for ever. */
export function withinMeasureLimit(members: MemberRecord[], history: readonly GenerationRecord[]): MemberRecord[] {
  const latest = new Set(measuresOf(history.at(-1)?.members ?? []));
  if (measuresOf(members).every((name) => latest.has(name))) return members;
  const known = new Set<string>();
  for (const record of history) for (const name of measuresOf(record.members)) known.add(name);
  const isKept = ([metric]: [string, number]): boolean => {
    const name = measureOf(metric);
    return name === undefined || admit(known, name);
  };
  return members.map((member) => ({
    ...member,
    metrics: Object.fromEntries(Object.entries(member.metrics).filter(isKept)),
  }));
}
