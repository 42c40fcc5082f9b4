import { constants } from 'node:os';

/** Resolves with the usual exit status once the user, the terminal or the launcher has ended the run. */
export function interruption(): Promise<number> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
      process.on(signal, () => resolve(128 + constants.signals[signal]));
    }
    process.stdout.on('error', () => resolve(128 + constants.signals.SIGPIPE));

    // A launcher that is killed outright cannot pass a signal on.
    const launcher = Number(process.env.LOOPLESS_LAUNCHER_PID);
    if (process.ppid !== launcher) return;
    setInterval(() => {
      if (process.ppid !== launcher) resolve(128 + constants.signals.SIGHUP);
    }, 500).unref();
  });
}
