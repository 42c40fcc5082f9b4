import { fileURLToPath } from 'node:url';
import * as controllers from '../functions/index.ts';
import type { Declaration } from '../shared/controller/declaration.ts';
import type { Demo } from '../shared/controller/demo.ts';

export const projectRoot = fileURLToPath(new URL('..', import.meta.url));

export const declarations: readonly Declaration[] = Object.values(controllers);

export async function loadDemo({ name }: Declaration): Promise<Demo> {
  const module = (await import(`../functions/${name}/demo.ts`)) as { demo: Demo };
  return module.demo;
}
