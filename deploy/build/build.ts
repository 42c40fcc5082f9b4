import { createHash } from 'node:crypto';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { zipSync } from 'fflate';
import type { Timing } from '../../schemas/environment.ts';
import { settingsSchema } from '../../shared/config/configuration.ts';
import { resolveTiming } from '../../shared/config/environment.ts';
import type { GoogleRole } from '../../shared/controller/declaration.ts';
import { ENTRY_POINT, PUSH_PATH, RELAY } from '../../shared/runtime/names.ts';
import { declarations } from '../catalog.ts';
import { bundle } from './bundle.ts';
import { packageFiles } from './package-files.ts';

export const DESCRIPTION_FILE = 'functions.json';

/** The functions as plain data, so that Terraform needs no code for each controller. */
export interface BuildDescription {
  readonly version: 1;
  readonly runtime: string;
  readonly entryPoint: string;
  readonly pushPath: string;
  readonly timing: Timing;
  readonly functions: Readonly<Record<string, FunctionDescription>>;
}

export interface FunctionDescription {
  readonly kind: 'relay' | 'controller';
  /** Relative to the description. */
  readonly archive: string;
  readonly sha256: string;
  readonly bytes: number;
  readonly settings: readonly string[];
  readonly googleRoles: readonly GoogleRole[];
}

/** Writes one archive for each function, and their description. The same source gives the same bytes. */
export async function buildFunctions(directory: string): Promise<BuildDescription> {
  await mkdir(directory, { recursive: true });
  const names = [RELAY, ...declarations.map(({ name }) => name)];
  const functions = await Promise.all(
    names.map(async (name) => [name, await buildOne(directory, name)] as const),
  );
  const description: BuildDescription = {
    version: 1,
    runtime: 'nodejs24',
    entryPoint: ENTRY_POINT,
    pushPath: PUSH_PATH,
    timing: resolveTiming(),
    functions: Object.fromEntries(functions),
  };
  await writeFile(join(directory, DESCRIPTION_FILE), asJson(description));
  return description;
}

async function buildOne(directory: string, name: string): Promise<FunctionDescription> {
  const { code } = await bundle(name);
  const metadata = Object.entries(packageFiles(name)).map(
    ([file, content]) => [file, asJson(content)] as const,
  );
  // A zip records local time, so a fixed local date gives the same bytes in every time zone.
  const zip = zipSync(
    { 'index.js': code, ...Object.fromEntries(metadata) },
    { mtime: new Date(2000, 0, 1, 12) },
  );
  const archive = `${name}.zip`;
  await writeFile(join(directory, archive), zip);

  const declaration = declarations.find((it) => it.name === name);
  return {
    kind: declaration ? 'controller' : 'relay',
    archive,
    sha256: createHash('sha256').update(zip).digest('hex'),
    bytes: zip.length,
    settings: declaration ? Object.keys(settingsSchema(declaration).properties) : [],
    googleRoles: declaration?.googleRoles ?? [],
  };
}

const asJson = (value: object): Uint8Array => new TextEncoder().encode(`${JSON.stringify(value, null, 2)}\n`);
