import { setTimeout as sleep } from 'node:timers/promises';
import { SetupError } from '../launcher/programs.mjs';

/** Polls until `isMet`, and names what it waited for if that takes too long. */
export async function waitUntil(
  what: string,
  isMet: () => boolean | Promise<boolean>,
  seconds = 90,
): Promise<void> {
  const deadline = Date.now() + seconds * 1000;
  while (!(await isMet())) {
    if (Date.now() > deadline) throw new SetupError(`gave up after ${seconds} s of waiting for ${what}.`);
    await sleep(100);
  }
}
