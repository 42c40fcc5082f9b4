const SHORT_ESCAPES = new Map([
  ['\u0007', '\\a'],
  ['\b', '\\b'],
  ['\t', '\\t'],
  ['\n', '\\n'],
  ['\v', '\\v'],
  ['\f', '\\f'],
  ['\r', '\\r'],
  ['"', '\\"'],
  ['\\', '\\\\'],
]);

/** The backslash escape that CEL and Go share, for the few characters that have one. */
export const shortEscape = (character: string): string | undefined => SHORT_ESCAPES.get(character);

/** As Go quotes text, so that nothing invisible reaches a message. */
export function quote(text: string): string {
  const escaped = text.replace(
    /["\\]|[^ \p{L}\p{M}\p{N}\p{P}\p{S}]/gu,
    (character) => shortEscape(character) ?? numericEscape(character),
  );
  return `"${escaped}"`;
}

/** As Go writes JSON. */
export function quoteList(items: readonly string[]): string {
  return JSON.stringify(items).replace(/[&<>\u2028\u2029]/g, (character) => `\\u${hex(character, 4)}`);
}

function numericEscape(character: string): string {
  if (character < '\u0080') return `\\x${hex(character, 2)}`;
  return character.length === 1 ? `\\u${hex(character, 4)}` : `\\U${hex(character, 8)}`;
}

const hex = (character: string, digits: number): string =>
  (character.codePointAt(0) ?? 0).toString(16).padStart(digits, '0');
