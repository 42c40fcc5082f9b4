import { join } from 'node:path';
import { condaEnvironment } from './conda.mjs';
import { findProgram, isAtLeast, searchPath, SetupError } from './programs.mjs';

/**
 * The client libraries need 22.19. Node 23 is left out: its early releases cannot run TypeScript.
 * @param {string} node
 */
const fits = (node) => isAtLeast(node, 24, 0) || (isAtLeast(node, 22, 19) && !isAtLeast(node, 23, 0));

/** @returns {Promise<string>} */
export async function findNode() {
  const installed = fits(process.execPath) ? process.execPath : findProgram('node', searchPath(), fits);
  if (installed) return installed;
  const folder = await condaEnvironment('node-24', ['nodejs=24']);
  if (folder) return join(folder, 'node');
  throw new SetupError(
    `Node ${process.versions.node} is too old. Install Node 24, or install micromamba and Loopless will fetch it.`,
  );
}
