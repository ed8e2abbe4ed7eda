import type { Scalar } from '../data.js';

const grouped = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const compacted = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

export function short(value: Scalar | null | undefined, digits = 4): string {
  if (typeof value !== 'number') return String(value ?? '–');
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e12)) return Number(value.toPrecision(digits - 1)).toExponential();
  return (size >= 1000 ? grouped.format(value) : String(Number(value.toPrecision(digits)))).replace('-', '−');
}

export function compact(value: number): string {
  return Math.abs(value) >= 10_000 && Math.abs(value) < 1e15 ? compacted.format(value) : short(value);
}

export function counted(count: number, noun: string): string {
  return `${short(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function duration(seconds: number): string {
  if (seconds < 59.5) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const [total, minutes] = [Math.round(seconds), Math.round(seconds / 60)];
  return total < 3600
    ? `${Math.floor(total / 60)} min ${total % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function listed(items: readonly string[]): string {
  return new Intl.ListFormat('en-GB').format(items);
}
