import { beforeAll } from '@jest/globals';
import { reconcile } from '../../functions/audit-logs-source/reconciler.ts';
import { continueTrace } from '../../shared/logging/trace.ts';
import { runPass } from '../../shared/reconcile/pass.ts';
import { Writer } from '../../shared/writes/writer.ts';
import { ALLOWING, settingsOf, sourceKey } from './knative.ts';
import { capturedLog } from './log.ts';

export const PUSH_ACCOUNT = 'pusher@demo.iam.gserviceaccount.com';

/**
 * Gives a function that runs one pass in this process, against `useCluster` and `useGoogle`.
 * Its `intercept(change, perform, preview)` stands between the reconciler and each write.
 */
export function usePasses(cluster, google, deliveryUrl) {
  beforeAll(() => void Object.assign(process.env, google.env));

  return async (object, { settings, intercept, ...binding } = {}) => {
    const { log, entries } = capturedLog();
    const queued = [];
    const intercepted = (key, context) =>
      reconcile(key, { ...context, write: new Writer(cluster.api, 'tested', intercept) });
    const key = object === 'resync' ? object : sourceKey(object);
    const result = await runPass(
      {
        reconcile: intercept ? intercepted : reconcile,
        api: cluster.api,
        settings: settingsOf({ ...ALLOWING, ...settings }),
        otherClusters: new Map(),
        companions: { 'audit-logs-delivery': { url: deliveryUrl(), callerIdentity: PUSH_ACCOUNT } },
        projectNumbers: { demo: '1234' },
        publish: async (work) => void queued.push(work.key),
        ...binding,
      },
      {
        work: { cluster: 'local', controller: 'audit-logs-source', key },
        log,
        trace: continueTrace(),
        timeMs: 50_000,
      },
    );
    return { ...result, entries, queued };
  };
}
