import { type CelFunc, celFunc, CelScalar, celUint, objectType } from '@bufbuild/cel';
import { create, fromJson } from '@bufbuild/protobuf';
import { type Duration, DurationSchema, type Timestamp, TimestampSchema } from '@bufbuild/protobuf/wkt';
import { parseDuration, SECOND } from '../duration.ts';

// The library converts text as JavaScript does, which takes '' as 0, and '0x10' or ' 16 ' as 16.

const { BYTES, DOUBLE, INT, STRING, UINT } = CelScalar;
const DURATION = objectType(DurationSchema);
const TIMESTAMP = objectType(TimestampSchema);

const FIRST_SECOND = -62_135_596_800n;
const LAST_SECOND = 253_402_300_799n;

export const CONVERSIONS: readonly CelFunc[] = [
  celFunc('int', [STRING], INT, (text) => {
    const value = /^[+-]?0*\d{1,19}$/.test(text) ? BigInt(text) : cannot('int');
    return BigInt.asIntN(64, value) === value ? value : cannot('int');
  }),
  celFunc('uint', [STRING], UINT, (text) => {
    const value = /^0*\d{1,20}$/.test(text) ? BigInt(text) : cannot('uint');
    return BigInt.asUintN(64, value) === value ? celUint(value) : cannot('uint');
  }),
  celFunc('double', [STRING], DOUBLE, toDouble),
  celFunc('string', [BYTES], STRING, (bytes) =>
    new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes),
  ),
  celFunc('duration', [STRING], DURATION, toDuration),
  celFunc('timestamp', [STRING], TIMESTAMP, toTimestamp),
  // The library takes these seconds for milliseconds.
  celFunc('timestamp', [INT], TIMESTAMP, (seconds) =>
    seconds >= FIRST_SECOND && seconds <= LAST_SECOND
      ? create(TimestampSchema, { seconds })
      : cannot('timestamp'),
  ),
  // CEL does not define these two, and implementations differ on the unit. Only `dyn` can reach them.
  celFunc('int', [DURATION], INT, () => cannot('int')),
  celFunc('duration', [INT], DURATION, () => cannot('duration')),
];

function toDouble(text: string): number {
  if (/^nan$/i.test(text)) return NaN;
  if (/^[+-]?inf(?:inity)?$/i.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  const value = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.test(text) ? Number(text) : NaN;
  return Number.isFinite(value) ? value : cannot('double');
}

function toDuration(text: string): Duration {
  const nanos = parseDuration(text) ?? cannot('duration');
  return create(DurationSchema, { seconds: nanos / SECOND, nanos: Number(nanos % SECOND) });
}

function toTimestamp(text: string): Timestamp {
  const timestamp = fromJson(TimestampSchema, text);
  // `Date` rolls the 30th of February over into March.
  const local = text.slice(0, 19);
  return new Date(`${local}Z`).toISOString().startsWith(local) ? timestamp : cannot('timestamp');
}

function cannot(type: string): never {
  throw new Error(`the value cannot be converted to ${type}`);
}
