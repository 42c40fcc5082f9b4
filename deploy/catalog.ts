import { fileURLToPath } from 'node:url';
import * as controllers from '../functions/index.ts';
import type { Companion } from '../shared/controller/companion.ts';
import type { Declaration } from '../shared/controller/declaration.ts';
import type { Demo } from '../shared/controller/demo.ts';
import { RELAY } from '../shared/runtime/names.ts';

export const projectRoot = fileURLToPath(new URL('..', import.meta.url));

export const declarations: readonly Declaration[] = Object.values(controllers);

/** The relay has no declaration. A companion has its controller's. */
export interface FunctionEntry {
  readonly name: string;
  readonly declaration?: Declaration;
  readonly companion?: Companion;
}

/** The relay, these controllers and their companions. */
export function functionsOf(listed: readonly Declaration[] = declarations): FunctionEntry[] {
  const theirs = [...new Set(listed)].flatMap((declaration) => [
    { name: declaration.name, declaration },
    ...(declaration.companions ?? []).map((companion) => ({ name: companion.name, declaration, companion })),
  ]);
  return [{ name: RELAY }, ...theirs];
}

export const folderOf = ({ name, folder = name }: Declaration): string => folder;

export async function loadDemo(declaration: Declaration): Promise<Demo> {
  const module = (await import(`../functions/${folderOf(declaration)}/demo.ts`)) as { demo: Demo };
  return module.demo;
}
