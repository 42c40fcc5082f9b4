const RFC_3339 = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$/;

/** The same instant in UTC, with its nanoseconds and no trailing zeros, if the text is a real time. */
export function normalizeTimestamp(text: string): string | undefined {
  const [, local, fraction = '', offset = ''] = RFC_3339.exec(text.toUpperCase()) ?? [];
  // A `Date` has only milliseconds, so the fraction goes around it. It would also take 30 February for March.
  if (!local || wholeSeconds(`${local}Z`) !== local) return undefined;
  const utc = wholeSeconds(local + offset);
  return utc && `${utc}${fraction.replace(/\.?0*$/, '')}Z`;
}

function wholeSeconds(text: string): string | undefined {
  const date = new Date(text);
  return Number.isNaN(date.getTime()) ? undefined : /^\d{4}-[^.]+/.exec(date.toISOString())?.[0];
}
