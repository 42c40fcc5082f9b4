import { getConformanceSuite } from '@bufbuild/cel-spec/testdata/tests.js';
import { CelRules } from '../../functions/certificate-approver/cel/rules.ts';

// A program: runs CEL's own conformance cases through the approver, and prints what came of them.

const SUITES =
  /^(basic|comparisons|conversions|fields|fp_math|integer_math|lists|logic|macros|parse|string|string_ext|timestamps)$/;

const casesOf = ({ tests, suites }) => [...tests.map(({ original }) => original), ...suites.flatMap(casesOf)];

function literal({ kind: { case: type, value } }) {
  const forms = {
    nullValue: () => 'null',
    uint64Value: () => `${value}u`,
    doubleValue: () => `double('${value}')`,
    stringValue: () => JSON.stringify(value),
    bytesValue: () => `b'${Buffer.from(value).toString('hex').replace(/../g, '\\x$&')}'`,
    listValue: () => `[${value.values.map(literal)}]`,
    mapValue: () => `{${value.entries.map((entry) => `${literal(entry.key)}: ${literal(entry.value)}`)}}`,
  };
  return forms[type]?.() ?? String(value);
}

function outcomeOf({ expr, resultMatcher }) {
  const cel = new CelRules();
  if (resultMatcher.case === 'evalError')
    return cel.run(`size([${expr}\n]) == 1`, '').error ? 'right' : 'wrong';
  const rule =
    resultMatcher.case === 'value' ? `dyn(${expr}\n) == dyn(${literal(resultMatcher.value)})` : expr;
  if (cel.problemWith(rule) !== undefined) return 'refused';
  return cel.run(rule, '') === true ? 'right' : 'wrong';
}

const outcomes = { right: [], refused: [], wrong: [] };
for (const suite of getConformanceSuite().suites.filter(({ name }) => SUITES.test(name))) {
  for (const it of casesOf(suite)) {
    const needsMore = Object.keys(it.bindings).length > 0 || /TestAllTypes|google\.protobuf/.test(it.expr);
    if (!needsMore) outcomes[outcomeOf(it)].push({ suite: suite.name, expr: it.expr });
  }
}
process.stdout.write(JSON.stringify(outcomes));
