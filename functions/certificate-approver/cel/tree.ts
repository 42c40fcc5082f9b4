import type { parse } from '@bufbuild/cel';

export type Expression = ReturnType<typeof parse>['expr'];

type Kind<Case> = Extract<Expression['exprKind'], { case: Case }>['value'];
export type Call = Kind<'callExpr'>;
export type Struct = Kind<'structExpr'>;

/** A literal, as the parser gives it. */
export interface Constant {
  readonly case: string | undefined;
  readonly value?: unknown;
}

export function constantOf(node: Expression | undefined): Constant | undefined {
  return node?.exprKind.case === 'constExpr' ? node.exprKind.value.constantKind : undefined;
}

export function keysOf({ entries }: Struct): Expression[] {
  return entries.flatMap(({ keyKind }) => (keyKind.case === 'mapKey' ? [keyKind.value] : []));
}

const MAX_DEPTH = 250;

/** An expression and all that are inside it. */
export function nodesOf(root: Expression | undefined): Expression[] {
  const nodes: Expression[] = [];
  const visit = (node: Expression | undefined, depth: number): void => {
    if (!node) return;
    if (depth > MAX_DEPTH) throw new Error(`the rule nests deeper than ${MAX_DEPTH} levels`);
    nodes.push(node);
    for (const child of childrenOf(node)) visit(child, depth + 1);
  };
  visit(root, 1);
  return nodes;
}

function childrenOf({ exprKind: kind }: Expression): (Expression | undefined)[] {
  switch (kind.case) {
    case 'selectExpr':
      return [kind.value.operand];
    case 'callExpr':
      return [kind.value.target, ...kind.value.args];
    case 'listExpr':
      return kind.value.elements;
    case 'structExpr':
      return [...keysOf(kind.value), ...kind.value.entries.map(({ value }) => value)];
    case 'comprehensionExpr': {
      const { iterRange, accuInit, loopCondition, loopStep, result } = kind.value;
      return [iterRange, accuInit, loopCondition, loopStep, result];
    }
    default:
      return [];
  }
}
