// This folder is plain JavaScript for Node 18: it runs before a newer Node or any package is installed.
import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { delimiter, dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { installPackages } from './packages.mjs';
import { findNode } from './node.mjs';
import { SetupError } from './programs.mjs';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/**
 * Runs a Node that fits with these arguments, and ends as it does.
 * @param {string[]} args
 * @returns {Promise<void>}
 */
export async function launch(args) {
  try {
    const node = await findNode();
    const env = { ...process.env, PATH: `${dirname(node)}${delimiter}${process.env.PATH ?? ''}` };
    await installPackages(root, env);
    follow(
      spawn(node, args, { stdio: 'inherit', env: { ...env, LOOPLESS_LAUNCHER_PID: String(process.pid) } }),
    );
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    console.error(`loopless: ${error.message}`);
    process.exitCode = 1;
  }
}

/** @param {import('node:child_process').ChildProcess} child */
function follow(child) {
  for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP'])) {
    process.on(signal, () => child.kill(signal));
  }
  child.on('exit', (code, signal) => {
    process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1);
  });
}
