import { MESSAGE_BYTES } from '../names.ts';
import { quote, quoteList } from '../quote.ts';

// Worded as Kubernetes words them, since users search and alert on these messages.

export function invalid(
  path: string,
  value: string | number | boolean | readonly string[],
  detail: string,
): string {
  return `${path}: Invalid value: ${show(value)}${detail && `: ${detail}`}`;
}

export const required = (path: string, detail: string): string => `${path}: Required value: ${detail}`;

function show(value: string | number | boolean | readonly string[]): string {
  if (typeof value === 'string') return quote(value);
  return typeof value === 'object' ? quoteList(value) : String(value);
}

/** One text for a group of errors, or none for an empty group. It stops reading once no message could show more. */
export function aggregate(errors: Iterable<string>): string | undefined {
  const distinct = new Set<string>();
  let length = 0;
  for (const error of errors) {
    if (!distinct.has(error)) length += error.length;
    distinct.add(error);
    if (distinct.size > 1 && length > MESSAGE_BYTES) break;
  }
  const texts = [...distinct];
  return texts.length > 1 ? `[${texts.join(', ')}]` : texts[0];
}
