import { spawn } from 'node:child_process';
import { SetupError } from './programs.mjs';

/**
 * Shows on standard error that slow work is going on, so that standard output stays fit for pipes.
 * @template T
 * @param {string} title
 * @param {() => Promise<T>} work
 * @returns {Promise<T>}
 */
export async function withProgress(title, work) {
  const { stderr } = process;
  const began = Date.now();
  const elapsed = () => `${title} (${Math.round((Date.now() - began) / 1000)} s)`;
  const [clear, end, period] = stderr.isTTY ? ['\r\x1b[K', '', 1000] : ['', '\n', 10_000];
  stderr.write(`${title} ...${end}`);
  const timer = setInterval(() => stderr.write(`${clear}${elapsed()} ...${end}`), period);
  let result = 'failed';
  try {
    const value = await work();
    result = 'done';
    return value;
  } finally {
    clearInterval(timer);
    stderr.write(`${clear}${elapsed()}: ${result}\n`);
  }
}

/**
 * Runs an installer, and shows its output only if it fails.
 * @param {string} program
 * @param {string[]} args
 * @param {import('node:child_process').SpawnOptions} [options]
 * @returns {Promise<void>}
 */
export function runInstaller(program, args, options = {}) {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
    let output = '';
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (chunk) => (output += String(chunk)));
    child.on('error', (error) => reject(new SetupError(`cannot run ${program}: ${error.message}`)));
    child.on('close', (code) => {
      if (code === 0) resolve();
      else reject(new SetupError(`"${program} ${args.join(' ')}" failed:\n${output.slice(-2000).trim()}`));
    });
  });
}
