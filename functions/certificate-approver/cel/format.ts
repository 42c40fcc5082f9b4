import {
  type CelFunc,
  type CelList,
  celList,
  celMethod,
  CelScalar,
  type CelValue,
  isCelList,
  isCelMap,
  listType,
} from '@bufbuild/cel';
import { original } from './library.ts';
import type { Meter } from './meter.ts';
import { compareText, join } from './strings.ts';

const { DYN, STRING } = CelScalar;
const CLAUSE = /%(?:%|(?:\.\d*)?.?)/gsu;
/** The library builds a locale's formatter for each of these. */
const FIXED_POINT_COST = 500;

const libraryFormat = original('string.format(list)');
const formatOne = (clause: string, value: CelValue): string =>
  libraryFormat(clause, celList([value])) as string;

/** The library formats each scalar. It would sort a map by locale, and set no limit on the result. */
export function formatFunction(meter: Meter): CelFunc {
  return celMethod('format', STRING, [listType(DYN)], STRING, function (args) {
    return format(meter, this, args);
  });
}

function format(meter: Meter, template: string, args: CelList): string {
  let [used, length] = [0, 0];
  const result = template.replace(CLAUSE, (clause) => {
    if (clause === '%%') return '%';
    const value = args.get(used++);
    if (value === undefined) throw new Error('format has too few arguments');
    const text = formatClause(meter, clause, value);
    meter.admitLength((length += text.length));
    return text;
  });
  if (used < args.size) throw new Error('format has too many arguments');
  return result;
}

function formatClause(meter: Meter, clause: string, value: CelValue): string {
  if (clause.endsWith('s')) return describe(meter, value);
  if (clause.endsWith('f')) meter.charge(FIXED_POINT_COST);
  const text = formatOne(clause, value);
  return clause.endsWith('e') ? text.replace(/e-(\d)$/, 'e-0$1') : text;
}

function describe(meter: Meter, value: CelValue): string {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  const listed = (items: string[]): string => join(meter, items, ', ');
  if (isCelList(value)) return `[${listed(Array.from(value, (item) => describe(meter, item)))}]`;
  if (!isCelMap(value)) return formatOne('%s', value);
  const entries = Array.from(value, ([key, item]) => [describe(meter, key), describe(meter, item)] as const);
  return `{${listed(entries.sort(([a], [b]) => compareText(a, b)).map((entry) => entry.join(': ')))}}`;
}
