import type { Meter } from './meter.ts';
import { compileRegex } from './regex.ts';
import {
  type Call,
  type Constant,
  constantOf,
  type Expression,
  keysOf,
  nodesOf,
  type Struct,
} from './tree.ts';

/** Those that are tested against CEL's definition. Each library knows others. */
const FUNCTIONS = new Set(
  `bool bytes double duration dyn int string timestamp type uint
  size contains startsWith endsWith matches
  charAt indexOf lastIndexOf lowerAscii upperAscii replace split substring trim join reverse format quote
  isServiceAccount serviceAccount getNamespace getName`.split(/\s+/),
);
const GLOBALS = new Set(
  'self cr strings bool bytes double int list map null_type string type uint'.split(' '),
);

interface Rule {
  readonly meter: Meter;
  readonly loopVariables: ReadonlySet<string>;
  readonly hasNull: boolean;
}

/** Throws for what the libraries would let through, and then get wrong or fail on for every request. */
export function checkSupported(root: Expression, meter: Meter): void {
  const nodes = nodesOf(root);
  const constants = nodes.flatMap((node) => constantOf(node) ?? []);
  if (constants.some(overflows)) throw new Error('a number is out of range');

  const rule: Rule = {
    meter,
    loopVariables: new Set(
      nodes.flatMap(({ exprKind: kind }) =>
        kind.case === 'comprehensionExpr' ? [kind.value.iterVar, kind.value.accuVar] : [],
      ),
    ),
    hasNull: constants.some((constant) => constant.case === 'nullValue'),
  };
  for (const { exprKind: kind } of nodes) {
    if (kind.case === 'callExpr') checkCall(kind.value, rule);
    if (kind.case === 'structExpr') checkMap(kind.value, rule);
    if (kind.case === 'identExpr') checkName(kind.value.name, rule);
  }
}

function overflows({ case: type, value }: Constant): boolean {
  if (typeof value !== 'bigint') return typeof value === 'number' && !Number.isFinite(value);
  return value !== (type === 'int64Value' ? BigInt.asIntN(64, value) : BigInt.asUintN(64, value));
}

function checkName(name: string, { loopVariables }: Rule): void {
  if (!GLOBALS.has(name) && !loopVariables.has(name)) throw new Error(`undeclared reference to '${name}'`);
}

function checkCall({ function: name, args }: Call, { meter }: Rule): void {
  const isOperator = !/^\w+$/.test(name);
  if (!isOperator && !FUNCTIONS.has(name)) {
    throw new Error(`the function '${name}' is unknown, or not supported with these arguments`);
  }
  const pattern = name === 'matches' && constantOf(args.at(-1))?.value;
  if (typeof pattern === 'string') compileRegex(meter, pattern);
}

function checkMap(map: Struct, { loopVariables, hasNull }: Rule): void {
  if (map.messageName) throw new Error('creating an object is not supported');
  // The evaluator takes a key whose value is null for an absent one, and lets an unsigned key repeat.
  if (hasNull) throw new Error('null is not supported in a rule that builds a map');
  const keys = keysOf(map);
  const numbers = keys.map((key) => constantOf(key)?.value).filter((value) => typeof value === 'bigint');
  if (new Set(numbers).size < numbers.length) throw new Error('a map repeats a key');

  // A chain of `.map(x, {x: x})` would double the size of a type at each step, inside the checker.
  const isLoopVariable = ({ exprKind }: Expression): boolean =>
    exprKind.case === 'identExpr' && loopVariables.has(exprKind.value.name);
  if (keys.flatMap(nodesOf).some(isLoopVariable)) {
    throw new Error("a map key that depends on a loop's variable is not supported");
  }
}
