#!/usr/bin/env node
import { join } from 'node:path';
import { launch, root } from './launch.mjs';
import { cacheDirectory } from './programs.mjs';

const isInstalled = import.meta.url.includes('/node_modules/');
const hook = [
  '--disable-warning=ExperimentalWarning',
  '--import',
  new URL('typescript.mjs', import.meta.url).href,
];

// Each start would otherwise compile the client libraries again, for the command and for each local function.
process.env.NODE_COMPILE_CACHE ??= join(cacheDirectory(), 'compiled');

await launch([...(isInstalled ? hook : []), join(root, 'deploy/cli/main.ts'), ...process.argv.slice(2)]);
