import { celEnv, type CelFunc, type CelValue, isCelError } from '@bufbuild/cel';
import { strings } from '@bufbuild/cel/ext';

/** The evaluator's own functions, before our corrections. */
export const LIBRARY: readonly CelFunc[] = [...celEnv({ funcs: strings }).funcs];

export function invoke(func: CelFunc, target: CelValue | undefined, args: CelValue[]): CelValue {
  const result = func.call(0, target, args);
  if (isCelError(result)) throw result;
  if (result === undefined) throw new Error(`no matching overload for ${func.name}`);
  return result;
}

/** Lets a correction leave to the library what that gets right. */
export function original(id: string): (target: CelValue | undefined, ...args: CelValue[]) => CelValue {
  const func = LIBRARY.find((it) => it.id === id);
  if (!func) throw new Error(`the CEL library has no ${id}`);
  return (target, ...args) => invoke(func, target, args);
}
