import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot } from '../catalog.ts';
import { FRAMEWORK } from './bundle.ts';

interface Locked {
  readonly version: string;
  readonly dependencies?: Readonly<Record<string, string>>;
}

type Packages = Readonly<Record<string, Locked | undefined>>;

/** What Cloud Functions needs beside a bundle to install the framework, at our versions, and build nothing. */
export function packageFiles(functionName: string): Record<'package.json' | 'package-lock.json', object> {
  const lock = JSON.parse(readFileSync(join(projectRoot, 'package-lock.json'), 'utf8')) as {
    packages: Packages;
  };
  const packages = new Map<string, Locked>();
  collect(lock.packages, '', FRAMEWORK, packages);

  const name = `loopless-${functionName}`;
  const dependencies = { [FRAMEWORK]: packages.get(`node_modules/${FRAMEWORK}`)?.version };
  return {
    'package.json': {
      name,
      private: true,
      type: 'commonjs',
      main: 'index.js',
      scripts: { 'gcp-build': '' },
      dependencies,
    },
    'package-lock.json': {
      name,
      lockfileVersion: 3,
      requires: true,
      packages: {
        '': { name, dependencies },
        ...Object.fromEntries([...packages].sort(([a], [b]) => (a < b ? -1 : 1))),
      },
    },
  };
}

/** Finds a dependency the way Node does, from the nearest node_modules upwards, and then its own. */
function collect(all: Packages, from: string, name: string, found: Map<string, Locked>): void {
  const path = `${from && `${from}/`}node_modules/${name}`;
  const locked = all[path];
  if (!locked) {
    if (!from) throw new Error(`package-lock.json lacks ${name}`);
    collect(all, from.slice(0, Math.max(0, from.lastIndexOf('/node_modules/'))), name, found);
  } else if (!found.has(path)) {
    found.set(path, locked);
    for (const dependency of Object.keys(locked.dependencies ?? {})) collect(all, path, dependency, found);
  }
}
