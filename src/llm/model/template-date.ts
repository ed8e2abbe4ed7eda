// The date that templates such as Llama's write into the system message.

/** The local time as `YYYY-MM-DDTHH:MM`. With no time zone in it, it reads the same on every machine of a cluster. */
export function currentDate(): string {
  const now = new Date();
  return new Date(now.getTime() - 60_000 * now.getTimezoneOffset()).toISOString().slice(0, 16);
}

/** Python's `strftime` for such a date, in English. The Jinja library's own can only format the present. */
export function strftime(date: string, format: string): string {
  const [Y, m, d, H, M] = date.split(/\D/);
  const named = (options: Intl.DateTimeFormatOptions) => (): string => new Date(date).toLocaleString('en-US', options);
  const fields: Record<string, string | (() => string)> = {
    ...{ Y, m, d, H, M, '%': '%' },
    b: named({ month: 'short' }),
    B: named({ month: 'long' }),
    a: named({ weekday: 'short' }),
    A: named({ weekday: 'long' }),
  };
  return format.replace(/%(.)/g, (code, name: string) => {
    const field = fields[name] ?? code;
    return typeof field === 'string' ? field : field();
  });
}
