import { type CelFunc, celFunc, type CelList, celMethod, CelScalar, listType } from '@bufbuild/cel';
import { shortEscape } from '../quote.ts';
import type { Meter } from './meter.ts';
import { matches } from './regex.ts';

// The library counts UTF-16 units where CEL counts code points, and follows JavaScript in `split` and `replace`.

const { BOOL, DYN, INT, STRING } = CelScalar;
const LIST = listType(DYN);

/** By code point, which is the order of UTF-8 and not that of UTF-16. */
export const compareText = (a: string, b: string): number => Buffer.compare(Buffer.from(a), Buffer.from(b));

const ORDERINGS: Readonly<Record<string, (order: number) => boolean>> = {
  '_<_': (order) => order < 0,
  '_<=_': (order) => order <= 0,
  '_>_': (order) => order > 0,
  '_>=_': (order) => order >= 0,
};

export function stringFunctions(meter: Meter): CelFunc[] {
  return [
    ...Object.entries(ORDERINGS).map(([name, holds]) =>
      celFunc(name, [STRING, STRING], BOOL, (a, b) => holds(compareText(a, b))),
    ),
    celFunc('matches', [STRING, STRING], BOOL, (text, pattern) => matches(meter, text, pattern)),
    celFunc('strings.quote', [STRING], STRING, quote),
    method('matches', [STRING], BOOL, (text, pattern: string) => matches(meter, text, pattern)),
    method('reverse', [], STRING, (text) => Array.from(text).reverse().join('')),
    // The library builds these a character at a time, which holds thirty times the memory.
    method('lowerAscii', [], STRING, (text) => text.replace(/[A-Z]+/g, (run) => run.toLowerCase())),
    method('upperAscii', [], STRING, (text) => text.replace(/[a-z]+/g, (run) => run.toUpperCase())),
    method('charAt', [INT], STRING, charAt),
    ...[[], [INT]].flatMap((optional) => [
      method('substring', [INT, ...optional], STRING, substring),
      method('indexOf', [STRING, ...optional], INT, indexOf),
      method('lastIndexOf', [STRING, ...optional], INT, (text, sought: string, from?: bigint) => {
        // Searching backwards has no fast path.
        meter.charge((text.length * sought.length) / 100);
        return lastIndexOf(text, sought, from);
      }),
      method('split', [STRING, ...optional], LIST, split),
      method(
        'replace',
        [STRING, STRING, ...optional],
        STRING,
        (text, old: string, by: string, limit?: bigint) => join(meter, piecesAround(text, old, limit), by),
      ),
    ]),
    celMethod('join', LIST, [], STRING, function () {
      return join(meter, textsOf(this), '');
    }),
    celMethod('join', LIST, [STRING], STRING, function (separator) {
      return join(meter, textsOf(this), separator);
    }),
  ];
}

type Type = CelFunc['result'];

/** A method of strings, from a function whose first parameter is the string. */
function method(
  name: string,
  parameters: readonly Type[],
  result: Type,
  implementation: (text: string, ...args: never[]) => string | bigint | boolean | string[],
): CelFunc {
  return celMethod(name, STRING, parameters, result, function (...args) {
    return implementation(this, ...(args as never[]));
  });
}

/** The UTF-16 offset of a code point. The end of the text is a valid place. */
function offsetOf(text: string, index: bigint): number {
  let [offset, remaining] = [0, Number(index)];
  for (; remaining > 0 && offset < text.length; remaining--) {
    offset += (text.codePointAt(offset) ?? 0) > 0xffff ? 2 : 1;
  }
  if (remaining !== 0) throw new Error(`index out of range: ${index}`);
  return offset;
}

const indexAt = (text: string, offset: number): bigint =>
  BigInt(offset === -1 ? -1 : Array.from(text.slice(0, offset)).length);

function charAt(text: string, index: bigint): string {
  const [character = ''] = text.slice(offsetOf(text, index));
  return character;
}

function substring(text: string, start: bigint, end?: bigint): string {
  if (end !== undefined && start > end) throw new Error(`invalid substring range: ${start} to ${end}`);
  return text.slice(offsetOf(text, start), end === undefined ? undefined : offsetOf(text, end));
}

function indexOf(text: string, sought: string, from = 0n): bigint {
  return indexAt(text, text.indexOf(sought, offsetOf(text, from)));
}

function lastIndexOf(text: string, sought: string, from?: bigint): bigint {
  const offset = from === undefined ? undefined : offsetOf(text, from);
  // Policies are written for cel-go, which finds nothing from the very end.
  return offset === text.length && sought !== '' ? -1n : indexAt(text, text.lastIndexOf(sought, offset));
}

/** The last piece keeps the rest of the text. A negative limit is none. */
function split(text: string, separator: string, limit = -1n): string[] {
  if (limit === 0n) return [];
  return limited(separator === '' ? Array.from(text) : text.split(separator), separator, limit);
}

/** The text between the first `limit` occurrences. The empty string occurs around every code point. */
function piecesAround(text: string, sought: string, limit = -1n): string[] {
  const pieces = sought === '' ? ['', ...Array.from(text), ''] : text.split(sought);
  return limit < 0n ? pieces : limited(pieces, sought, limit + 1n);
}

function limited(pieces: string[], separator: string, limit: bigint): string[] {
  if (limit < 0n || limit >= pieces.length) return pieces;
  const last = Number(limit) - 1;
  return [...pieces.slice(0, last), pieces.slice(last).join(separator)];
}

function textsOf(list: CelList): string[] {
  return Array.from(list, (item) => {
    if (typeof item !== 'string') throw new Error('join needs a list of strings');
    return item;
  });
}

export function join(meter: Meter, pieces: readonly string[], separator: string): string {
  meter.admitLength(
    pieces.reduce((sum, piece) => sum + piece.length, (pieces.length - 1) * separator.length),
  );
  return pieces.join(separator);
}

function quote(text: string): string {
  return `"${Array.from(text, (character) => shortEscape(character) ?? character).join('')}"`;
}
