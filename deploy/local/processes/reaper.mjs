// Kills the local system's programs if their parent dies without stopping them, as after SIGKILL.
// Standard input carries a line "+PID" for each start and "-PID" for each exit, and closes with the parent.
import { createInterface } from 'node:readline';

/** @type {Set<number>} */
const running = new Set();
for await (const line of createInterface({ input: process.stdin })) {
  const pid = Number(line.slice(1));
  if (line.startsWith('+')) running.add(pid);
  else running.delete(pid);
}
for (const pid of running) {
  try {
    process.kill(pid, 'SIGKILL');
  } catch {
    // It ended by itself.
  }
}
