import { digest } from '../../shared/support/text.ts';

/** The first resync after a time. A hash of the cluster spreads a fleet's resyncs over the period. */
export function nextResyncAt(cluster: string, periodSeconds: number, after: number): number {
  const period = periodSeconds * 1000;
  const offset = Number.parseInt(digest(cluster).slice(0, 12), 16) % period;
  return (Math.floor((after - offset) / period) + 1) * period + offset;
}
