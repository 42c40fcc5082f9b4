import { AsyncLocalStorage } from 'node:async_hooks';

/**
 * Replaces the timers and clocks of this test file. Every timer belongs to the process that set it, and all
 * simulated I/O waits on timers, so a process is killed or frozen by withholding its own.
 */
export class VirtualClock {
  now = Date.UTC(2026, 0);
  #timers = new Set();
  #processes = new AsyncLocalStorage();

  install(random) {
    const set =
      (repeats) =>
      (fire, ms = 0) => {
        const timer = {
          at: this.now + Math.max(0, ms),
          every: repeats && ms,
          fire,
          process: this.#processes.getStore(),
        };
        this.#timers.add(timer);
        return timer;
      };
    const clear = (timer) => this.#timers.delete(timer);
    const replacements = [
      [
        globalThis,
        {
          setTimeout: set(false),
          setInterval: set(true),
          clearTimeout: clear,
          clearInterval: clear,
          performance: { now: () => this.now },
        },
      ],
      [Date, { now: () => this.now }],
      [Math, { random }],
    ];
    const originals = replacements.map(([owner, members]) => [
      owner,
      Object.fromEntries(Object.keys(members).map((name) => [name, owner[name]])),
    ]);
    for (const [owner, members] of replacements) Object.assign(owner, members);
    return () => originals.forEach(([owner, members]) => Object.assign(owner, members));
  }

  sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

  /** Set `killed` or `frozenUntil` on the process at any time. */
  runAs(process, work) {
    return this.#processes.run(process, work);
  }

  get process() {
    return this.#processes.getStore();
  }

  async advance(ms) {
    const end = this.now + ms;
    const dueAt = ({ at, process }) => (process?.frozenUntil > at ? process.frozenUntil : at);
    for (;;) {
      await new Promise(setImmediate);
      let next;
      for (const timer of this.#timers) {
        if (timer.process?.killed) this.#timers.delete(timer);
        else if (!next || (dueAt(timer) - dueAt(next) || timer.at - next.at) < 0) next = timer;
      }
      if (!next || dueAt(next) > end) break;
      this.now = dueAt(next);
      if (next.every) next.at = this.now + next.every;
      else this.#timers.delete(next);
      this.runAs(next.process, next.fire);
    }
    this.now = end;
  }
}
