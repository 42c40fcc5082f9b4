// Runs a development tool from node_modules on a Node that fits.
import { join } from 'node:path';
import { launch, root } from './launch.mjs';

const [tool = '', ...args] = process.argv.slice(2);
const nodeFlags =
  tool === 'jest' ? ['--experimental-vm-modules', '--disable-warning=ExperimentalWarning'] : [];

await launch([...nodeFlags, join(root, 'node_modules/.bin', tool), ...args]);
