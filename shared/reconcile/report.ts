import type { Run } from '../../schemas/progress.ts';
import { describeWork, type Work } from '../controller/keys.ts';
import type { Details, Logger, Severity } from '../logging/logger.ts';
import { brakedUntil } from '../progress/brake.ts';
import type { Arrival } from '../progress/rules.ts';
import type { Snapshot } from '../progress/store.ts';
import { count } from '../support/text.ts';
import type { Footprint } from '../writes/repeats.ts';

export function logRun(log: Logger, { work, publishedAt }: Arrival, run: Run, details: Details): void {
  const { status, reason, trigger, changeCount, durationMs } = run;
  const severities: Partial<Record<typeof status, Severity>> = { retrying: 'WARNING', failed: 'ERROR' };
  const severity = severities[status] ?? (changeCount > 0 ? 'NOTICE' : 'INFO');
  const effect = changeCount > 0 ? count(changeCount, 'change') : 'no change';
  log
    .with({ labels: { outcome: status } })
    .write(severity, `${describeWork(work)} ${status}: ${reason} (${effect}, ${durationMs} ms)`, {
      event: 'reconciled',
      reason,
      trigger,
      changeCount,
      durationMs,
      sincePublishMs: publishedAt && Math.max(0, run.startedAt + durationMs - publishedAt),
      ...details,
      lastOfOperation: true,
    });
}

export function warnOfHotLoop(
  log: Logger,
  work: Work,
  snapshot: Snapshot,
  footprints: readonly Footprint[],
): void {
  const { streak } = snapshot.progress ?? {};
  const until = brakedUntil({ streak }, snapshot.now());
  const repeated = footprints.find(({ id }) => streak?.footprints.includes(id));
  if (!streak || until === undefined || !repeated) return;
  const { description, rivals } = repeated;
  const rival =
    rivals.length > 0
      ? `the field manager ${rivals.map((it) => JSON.stringify(it)).join(' or ')}`
      : 'another writer';
  const seconds = Math.ceil((until - snapshot.now()) / 1000);
  log.warning(
    `${describeWork(work)} is slowed for ${seconds} s: it ${description} ${streak.runs} times in a row, and ${rival} keeps undoing that`,
    { event: 'hot-loop', rivals },
  );
}
