import { currentCursor, openWatch } from '../../shared/kubernetes/watch.ts';

const TIMEOUT_SECONDS = 600;

/**
 * Every change from now until the API's signal aborts. In a burst the server hangs up on a watcher that falls
 * behind, so the watch is opened again where it ended.
 */
export async function followChanges(api, target) {
  let cursor = await currentCursor(api, target);
  const open = () => openWatch(api, target, cursor, TIMEOUT_SECONDS);

  async function* changes(events) {
    for (; ; events = await open()) {
      for await (const event of events) {
        cursor = event.object.metadata.resourceVersion;
        if (event.type !== 'BOOKMARK') yield event;
      }
    }
  }
  return changes(await open());
}
