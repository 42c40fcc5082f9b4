import type { Logger } from '../../shared/logging/logger.ts';
import { messageOf } from '../../shared/support/errors.ts';
import { truncate } from '../../shared/support/text.ts';

/**
 * An absent CRD or an unreachable cluster is a state, not a stream of errors. It is logged when it begins
 * and when it ends, however many watches share it and however many shifts it lasts.
 */
export function reportHealth(
  { cluster, problems, log }: { cluster: string; problems: Record<string, string>; log: Logger },
  watchId: string,
  error: unknown,
): void {
  const before = problems[watchId];
  const problem = error === undefined ? undefined : truncate(messageOf(error), 1000);
  if (problem === before) return;

  Reflect.deleteProperty(problems, watchId);
  const isUnshared = (text: string): boolean => !Object.values(problems).includes(text);
  if (problem !== undefined) {
    if (isUnshared(problem))
      log.warning(`relay on ${cluster}: cannot watch: ${problem}`, { event: 'watch-down', error });
    problems[watchId] = problem;
  } else if (before !== undefined && isUnshared(before)) {
    log.write('NOTICE', `relay on ${cluster}: watching again after: ${before}`, { event: 'watch-up' });
  }
}
