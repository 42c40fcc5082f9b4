#!/usr/bin/env node
import { join } from 'node:path';
import { launch, root } from './launch.mjs';

const isInstalled = import.meta.url.includes('/node_modules/');
const hook = [
  '--disable-warning=ExperimentalWarning',
  '--import',
  new URL('typescript.mjs', import.meta.url).href,
];

await launch([...(isInstalled ? hook : []), join(root, 'deploy/cli/main.ts'), ...process.argv.slice(2)]);
