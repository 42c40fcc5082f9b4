import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect } from '@jest/globals';
import { unzipSync } from 'fflate';
import { run } from './cli.ts';
import { eventually } from './eventually.ts';
import { scratchFolder } from './scratch.ts';

// The framework's command listens on every interface.
const ON_LOOPBACK = `data:text/javascript,${encodeURIComponent(`
  import { Server } from 'node:net';
  const { listen } = Server.prototype;
  Server.prototype.listen = function (port, done) { return listen.call(this, port, '127.0.0.1', done); };`)}`;

/** Does to an archive what the buildpack does, outside the checkout. */
export async function installArchive(path) {
  const cwd = join(scratchFolder('function'), 'workspace');
  mkdirSync(cwd);
  for (const [name, bytes] of Object.entries(unzipSync(readFileSync(path))))
    writeFileSync(join(cwd, name), bytes);
  expect(
    await run('npm', ['ci', '--omit=dev', '--prefer-offline', '--no-audit', '--no-update-notifier'], { cwd }),
  ).toMatchObject({ status: 0 });
  expect(await run(process.execPath, ['--check', 'index.js'], { cwd })).toMatchObject({ status: 0 });
  return cwd;
}

/** Starts it under the framework's own command, with only this environment. */
export async function startFunction(processes, cwd, env, onEntry) {
  const args = ['--import', ON_LOOPBACK, 'node_modules/.bin/functions-framework'];
  const { child } = processes.start(process.execPath, args, {
    cwd,
    env: { NODE_ENV: 'production', ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  createInterface({ input: child.stdout }).on('line', (line) => onEntry(JSON.parse(line)));
  await eventually(() => fetch(`http://127.0.0.1:${env.PORT}`));
}
