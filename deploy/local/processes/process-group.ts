import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export interface Program {
  readonly child: ChildProcess;
  readonly exited: Promise<void>;
  /** Nothing here holds state that outlives a run, so there is no graceful stop to wait for. */
  kill(): Promise<void>;
}

/** Starts programs that end with this process, however it ends. */
export class ProcessGroup {
  readonly #running = new Set<Program>();
  // Detached, like every program, so that Ctrl-C reaches only this process.
  readonly #reaper = spawn(process.execPath, [fileURLToPath(new URL('reaper.mjs', import.meta.url))], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  readonly #reaperExited = ended(this.#reaper);
  #stopped = false;

  start(path: string, args: readonly string[], options: SpawnOptions): Program {
    if (this.#stopped) throw new Error('the local system is stopping');
    const child = spawn(path, args, { ...options, detached: true });
    const exited = ended(child).then(() => {
      this.#running.delete(program);
      this.#tellReaper('-', child);
    });
    const program: Program = {
      child,
      exited,
      kill: () => {
        child.kill('SIGKILL');
        return exited;
      },
    };
    this.#running.add(program);
    this.#tellReaper('+', child);
    return program;
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all([...this.#running].map((program) => program.kill()));
    this.#reaper.stdin.end();
    await this.#reaperExited;
  }

  #tellReaper(sign: '+' | '-', { pid }: ChildProcess): void {
    if (pid !== undefined) this.#reaper.stdin.write(`${sign}${pid}\n`);
  }
}

function ended(child: ChildProcess): Promise<void> {
  return new Promise((resolve) => {
    child.once('close', () => resolve()).once('error', () => resolve());
  });
}
