#!/usr/bin/env node
import { join } from 'node:path';
import { launch, root } from './launch.mjs';

await launch([join(root, 'deploy/cli/main.ts'), ...process.argv.slice(2)]);
