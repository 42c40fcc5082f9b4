// When another writer keeps undoing a change, each turn is billed, so the key slows down. A key whose
// input keeps changing writes something else each time, and is never slowed.
import type { Progress } from '../../schemas/progress.ts';

type Streak = NonNullable<Progress['streak']>;

const FREE_REPEATS = 5;
const LONGEST_HOLD_MS = 300_000;
/** A write that stands this long was not undone at once, and ends the streak. */
const CALM_MS = 30_000;

/** The streak after a pass that made the writes with these footprints. */
export function nextStreak(
  streak: Streak | undefined,
  footprints: readonly string[],
  now: number,
): Streak | undefined {
  const live = streak && now < streak.heldUntilAt + CALM_MS ? streak : undefined;
  if (footprints.length === 0) return live;
  const repeated = footprints.filter((id) => live?.footprints.includes(id));
  if (!live || repeated.length === 0) return { footprints: [...footprints], runs: 1, heldUntilAt: now };
  const runs = live.runs + 1;
  const holdMs = runs < FREE_REPEATS ? 0 : Math.min(1000 * 2 ** (runs - FREE_REPEATS), LONGEST_HOLD_MS);
  return { footprints: repeated, runs, heldUntilAt: now + holdMs };
}

/** Until when a key is held back, if it is. */
export function brakedUntil({ streak }: Pick<Progress, 'streak'>, now: number): number | undefined {
  return streak && streak.runs >= FREE_REPEATS && now < streak.heldUntilAt ? streak.heldUntilAt : undefined;
}
