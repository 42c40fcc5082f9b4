// Go's syntax for durations, in nanoseconds. They have 64 bits, which is more than a number holds.

const MICROSECOND = 1000n;
const MILLISECOND = 1000n * MICROSECOND;
export const SECOND = 1000n * MILLISECOND;
const MINUTE = 60n * SECOND;
const HOUR = 60n * MINUTE;

const UNITS = new Map([
  ['ns', 1n],
  ['us', MICROSECOND],
  ['\u00b5s', MICROSECOND],
  ['\u03bcs', MICROSECOND],
  ['ms', MILLISECOND],
  ['s', SECOND],
  ['m', MINUTE],
  ['h', HOUR],
]);

const MAX_LENGTH = 256;
const TERM = /(?=\.?\d)(\d*)(?:\.(\d*))?([^\d.]+)/gy;

/** Gives nothing for text that is no duration, or is out of range. */
export function parseDuration(text: string): bigint | undefined {
  const terms = text.replace(/^[+-]/, '');
  if (terms === '0') return 0n;
  if (terms === '' || text.length > MAX_LENGTH) return undefined;

  let [total, consumed] = [0n, 0];
  for (const [term, whole = '', fraction = '', name = ''] of terms.matchAll(TERM)) {
    const unit = UNITS.get(name);
    if (unit === undefined) return undefined;
    total += (BigInt(whole + fraction) * unit) / 10n ** BigInt(fraction.length);
    consumed += term.length;
  }
  const signed = text.startsWith('-') ? -total : total;
  return consumed === terms.length && BigInt.asIntN(64, signed) === signed ? signed : undefined;
}

export function formatDuration(duration: bigint): string {
  if (duration === 0n) return '0s';
  if (duration < 0n) return `-${formatDuration(-duration)}`;
  if (duration < MICROSECOND) return `${duration}ns`;
  if (duration < MILLISECOND) return `${decimal(duration, MICROSECOND)}\u00b5s`;
  if (duration < SECOND) return `${decimal(duration, MILLISECOND)}ms`;
  const hours = duration >= HOUR ? `${duration / HOUR}h` : '';
  const minutes = duration >= MINUTE ? `${(duration % HOUR) / MINUTE}m` : '';
  return `${hours}${minutes}${decimal(duration % MINUTE, SECOND)}s`;
}

function decimal(amount: bigint, unit: bigint): string {
  const fraction = String(unit + (amount % unit))
    .slice(1)
    .replace(/0+$/, '');
  return `${amount / unit}${fraction && `.${fraction}`}`;
}
