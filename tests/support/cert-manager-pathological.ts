import { CelRules } from '../../functions/certificate-approver/cel/rules.ts';
import { wildcard } from '../../functions/certificate-approver/wildcard.ts';

// A program: runs the worst rules that we know, and prints each result and time with the peak of memory.

const nested = (depth, body) =>
  depth === 0 ? body : `[0,1,2,3,4,5,6,7,8,9].all(v${depth}, ${nested(depth - 1, body)})`;
const grown = (start, step) => `size([${start}]${`.map(x, ${step})`.repeat(60)}) > 0`;
const rule =
  (source, self = '') =>
  () =>
    new CelRules().run(source, self);

/** Letters in which hardly a run repeats, so that a DFA needs a new state for each. */
const noise = (length) =>
  Array.from({ length }, (_, n) => (n * 7919).toString(2))
    .join('')
    .slice(0, length);

function manyValues() {
  const cel = new CelRules();
  return Array.from({ length: 5000 }, () => cel.run(nested(4, 'true'), '')).at(-1);
}

const CASES = {
  wildcard: () => wildcard(`${'*a'.repeat(5000)}*b*`)('a'.repeat(25_000)),
  backtracking: rule("self.matches('^(a+)+$')", `${'a'.repeat(25_000)}!`),
  'many states': rule("self.matches('1[01]{20}[cd]')", noise(25_000)),
  'large states': rule("self.matches('1[01]{700}[cd]')", noise(9000)),
  'large pattern': rule("''.matches(self)", `(?:${'a'.repeat(500)}){1000}`),
  'long pattern': rule("''.matches(self)", 'a'.repeat(25_000)),
  'folded ranges': rule(nested(3, "!''.matches(self)"), `(?i)[${'B-\u07ff'.repeat(600)}]`),
  loops: rule(nested(12, 'true')),
  'absorbed loops': rule(`${nested(12, 'true')} || true`),
  'failing loops': rule(nested(12, '1 / 0 == 1')),
  'doubled string': rule(grown('self', 'x + x'), 'é'),
  'doubled list': rule(grown('[1]', 'x + x')),
  'shared list': rule(grown('[1]', '[x, x]')),
  replace: rule("self.replace('', self) != ''", 'a'.repeat(25_000)),
  join: rule("self.split('').join(self) != ''", 'a'.repeat(25_000)),
  format: rule(grown('self', "'%s%s'.format([x, x])"), 'é'),
  'kept strings': rule("size(self.split('').map(c, self.lowerAscii())) > 0", 'Aé'.repeat(10_000)),
  'many values': manyValues,
};

const [results, milliseconds] = [{}, {}];
for (const [name, run] of Object.entries(CASES)) {
  const began = performance.now();
  const result = run();
  results[name] = result.error ?? result;
  milliseconds[name] = Math.round(performance.now() - began);
}
process.stdout.write(
  JSON.stringify({ results, milliseconds, peakMiB: process.resourceUsage().maxRSS >> 10 }),
);
