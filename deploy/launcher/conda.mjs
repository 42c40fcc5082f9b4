import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cacheDirectory, findProgram, searchPath } from './programs.mjs';
import { runInstaller, withProgress } from './progress.mjs';

/**
 * The `bin` folder of a cached conda-forge environment, made on first use.
 * @param {string} name Changes whenever the packages do, since a finished environment is never updated.
 * @param {string[]} packages
 * @returns {Promise<string | undefined>} Nothing if it is not cached and no installer is on PATH.
 */
export async function condaEnvironment(name, packages) {
  const prefix = join(cacheDirectory(), name);
  const finished = join(prefix, '.finished');
  if (!existsSync(finished)) {
    const installer = ['micromamba', 'mamba', 'conda']
      .map((it) => findProgram(it, searchPath()))
      .find(Boolean);
    if (!installer) return undefined;
    rmSync(prefix, { recursive: true, force: true });
    mkdirSync(cacheDirectory(), { recursive: true });
    const args = ['create', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
    await withProgress(`Installing ${packages.join(', ')} from conda-forge`, () =>
      runInstaller(installer, [...args, ...packages]),
    );
    writeFileSync(finished, '');
  }
  return join(prefix, 'bin');
}
