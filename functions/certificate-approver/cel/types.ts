import { Environment } from '@marcbachmann/cel-js';
import { REQUEST_FIELDS } from './objects.ts';

// This library only checks types. It never evaluates: its `matches` is JavaScript's, and cannot be replaced.

const TIMESTAMP = 'google.protobuf.Timestamp';
const DURATION = 'google.protobuf.Duration';

const SIGNATURES = [
  'isSet(dyn): bool',
  'matches(string, string): bool',
  'int(uint): int',
  `int(${TIMESTAMP}): int`,
  `string(${TIMESTAMP}): string`,
  `string(${DURATION}): string`,
  `timestamp(${TIMESTAMP}): ${TIMESTAMP}`,
  `duration(${DURATION}): ${DURATION}`,
  'string.charAt(int): string',
  'string.replace(string, string): string',
  'string.replace(string, string, int): string',
  'string.reverse(): string',
  'string.format(list): string',
  'Strings.quote(string): string',
  'isServiceAccount(string): bool',
  'serviceAccount(string): ServiceAccount',
  'ServiceAccount.getNamespace(): string',
  'ServiceAccount.getName(): string',
];

const checker = new Environment({ homogeneousAggregateLiterals: false })
  .registerType('Request', { fields: REQUEST_FIELDS })
  .registerType('ServiceAccount', { fields: {} })
  .registerType('Strings', { fields: {} })
  .registerVariable('self', 'string')
  .registerVariable('cr', 'Request')
  .registerVariable('strings', 'Strings');
for (const signature of SIGNATURES) checker.registerFunction(signature, () => undefined);
for (const operator of ['<', '<=', '>', '>='])
  checker.registerOperator(`bytes ${operator} bytes`, () => undefined);

/** Throws unless a rule is well typed and gives a bool. */
export function checkTypes(rule: string): void {
  // The checker's `has` takes any field, so a plain function stands in. In a literal, that changes no type.
  const { type, error } = checker.check(rule.replace(/\bhas\b/g, 'isSet'));
  // The summary leaves out a drawing of the rule. The checker's own failures have none.
  if (error) throw new Error(error.summary || error.message);
  if (type !== 'bool') throw new Error(`the rule must give a bool, and gives ${String(type)}`);
}
