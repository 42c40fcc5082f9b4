import type { Trigger } from '../../schemas/progress.ts';
import type { Work } from '../controller/keys.ts';
import type { Trace } from '../logging/trace.ts';
import { type EncodedEvent, encodeBatch, encodeReconcileEvent, type Errand } from './reconcile-event.ts';

/** Resolves once Pub/Sub has accepted the event. */
export type Publish = (work: Work, trigger: Trigger, trace: Trace) => Promise<void>;

const BATCH_WINDOW_MS = 100;
/** An instance may have 32 batches under way, and all of their keys in memory. */
const MOST_KEYS = 50;

const USUAL_NAME_LENGTH = 253;

interface Lane {
  readonly waiting: { errand: Errand; sent: PromiseWithResolvers<void> }[];
  sentAlone: number;
}

/** A few related keys go out at once, each by itself. More than that in one window is a burst. */
const MOST_ALONE = 3;

/** Puts the keys of a burst on one cluster into few messages, since each message is a billed invocation. */
export function batching(send: (controller: string, event: EncodedEvent) => Promise<void>): Publish {
  const lanes = new Map<string, Lane>();

  function flush({ cluster, controller }: Work, lane: Lane): void {
    const batch = lane.waiting.splice(0);
    if (batch.length === 0) return;
    const sent = send(
      controller,
      encodeBatch(
        cluster,
        batch.map(({ errand }) => errand),
      ),
    );
    for (const each of batch) each.sent.resolve(sent);
  }

  function open(id: string, work: Work, sentAlone: number): Lane {
    const lane: Lane = { waiting: [], sentAlone };
    lanes.set(id, lane);
    setTimeout(() => {
      lanes.delete(id);
      if (lane.waiting.length > 0) open(id, work, MOST_ALONE);
      flush(work, lane);
    }, BATCH_WINDOW_MS);
    return lane;
  }

  return async (work, trigger, trace) => {
    const { cluster, controller, key } = work;
    const id = `${controller} ${cluster}`;
    const lane = lanes.get(id) ?? open(id, work, 0);
    // A resync can be large. A Role's name can be too long to be accepted, and would take its batch with it.
    if (key === 'resync' || key.name.length > USUAL_NAME_LENGTH || lane.sentAlone++ < MOST_ALONE)
      return send(controller, encodeReconcileEvent(work, trigger, trace));
    const sent: PromiseWithResolvers<void> = Promise.withResolvers();
    if (lane.waiting.push({ errand: { key, trigger, trace }, sent }) >= MOST_KEYS) flush(work, lane);
    return sent.promise;
  };
}
