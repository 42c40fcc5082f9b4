import { setTimeout as sleep } from 'node:timers/promises';

/** Repeats a check until it stops throwing, and gives its result. The limit only ends a test that has failed. */
export async function eventually(check, seconds = 60) {
  const deadline = Date.now() + seconds * 1000;
  for (let pauseMs = 20; ; pauseMs = Math.min(pauseMs * 1.5, 500)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(pauseMs);
    }
  }
}
