import type { Key } from '../../schemas/progress.ts';
import type { Watch } from '../../shared/controller/declaration.ts';
import { describeKey, keyFor, objectKey } from '../../shared/controller/keys.ts';
import type { KubernetesApi } from '../../shared/kubernetes/api.ts';
import { KubernetesError } from '../../shared/kubernetes/errors.ts';
import { explainAbsentKind } from '../../shared/kubernetes/reader.ts';
import { currentCursor, isFutureCursor, openWatch, type WatchEvent } from '../../shared/kubernetes/watch.ts';
import type { Logger } from '../../shared/logging/logger.ts';
import type { Deadline } from '../../shared/support/deadline.ts';
import { messageOf } from '../../shared/support/errors.ts';
import { backoffMs, pause } from '../../shared/support/time.ts';
import { CursorQueue } from './cursor-queue.ts';

/** The server ends a watch this long before the shift does, so that its last bookmark arrives. */
const MARGIN_MS = 1000;
/** A watch that says nothing for this long has its cursor checked. */
const SILENCE_MS = 1000;
/** A stream that lasted this long ended for a routine reason, and needs no backoff. */
const HEALTHY_MS = 5000;

export interface WatcherHost {
  readonly api: KubernetesApi;
  readonly deadline: Deadline;
  readonly log: Logger;
  cursor(): string | undefined;
  setCursor(cursor: string | undefined): void;
  send(key: Key, cause: string, event: WatchEvent): Promise<void>;
  resync(cause: string): Promise<void>;
  /** Told after each attempt to connect: nothing if the watch is running, or else why not. */
  report(error?: unknown): void;
}

/** Keeps one watch running for one shift. */
export class Watcher {
  readonly #watch: Watch;
  readonly #host: WatcherHost;
  #whyNoCursor = 'is new, or its settings or build are';
  #hasReported = false;

  constructor(watch: Watch, host: WatcherHost) {
    this.#watch = watch;
    this.#host = host;
  }

  async run(): Promise<void> {
    const { deadline } = this.#host;
    for (let failures = 0; this.#timeoutSeconds() >= 1;) {
      const began = performance.now();
      const askedSeconds = await deadline
        .nested((stream) => this.#follow(stream))
        .then(
          () => 0,
          (error: unknown) => this.#recover(error),
        );
      failures = performance.now() - began > HEALTHY_MS ? 0 : failures + 1;
      if (failures > 0 && this.#timeoutSeconds() >= 1) {
        await pause(Math.max(backoffMs(failures, 400, 10_000), askedSeconds * 1000), deadline.signal);
      }
    }
  }

  #timeoutSeconds(): number {
    return Math.floor((this.#host.deadline.remainingMs - MARGIN_MS) / 1000);
  }

  async #follow(stream: Deadline): Promise<void> {
    const api = this.#host.api.within({ signal: stream.signal });
    const stored = this.#host.cursor();
    const cursor = stored ?? (await this.#startAfresh(api));
    const events = await openWatch(api, this.#watch, cursor, Math.max(1, this.#timeoutSeconds()));
    this.#report();

    const queue = new CursorQueue(
      (next) => this.#host.setCursor(next),
      () => stream.end(),
    );
    const check = stored
      ? setTimeout(() => void this.#checkSilentCursor(api, stored, stream), SILENCE_MS)
      : undefined;
    try {
      for await (const event of events) {
        clearTimeout(check);
        await queue.add(event.object.metadata.resourceVersion, this.#forward(event));
      }
    } catch (error) {
      if (!stream.signal.aborted) throw error;
    } finally {
      clearTimeout(check);
      await queue.drain();
    }
  }

  // In this order, a crash between the steps costs one more resync and never a change.
  async #startAfresh(api: KubernetesApi): Promise<string> {
    const cursor = await currentCursor(api, this.#watch);
    await this.#host.resync(`the watch on ${this.#watch.resource.plural} ${this.#whyNoCursor}`);
    this.#host.setCursor(cursor);
    return cursor;
  }

  async #checkSilentCursor(api: KubernetesApi, cursor: string, stream: Deadline): Promise<void> {
    if (!(await isFutureCursor(api, this.#watch, cursor))) return;
    this.#dropCursor('was ahead of the cluster, as after a restore');
    stream.end();
  }

  #forward(event: WatchEvent): Promise<void> | undefined {
    const { type, object } = event;
    if (type === 'BOOKMARK') return undefined;
    const subject = describeKey(objectKey(this.#watch.resource.kind, object.metadata));
    try {
      const key =
        (this.#watch.accepts?.(type, object) ?? true) ? keyFor(this.#watch, object.metadata) : undefined;
      return key && this.#host.send(key, `${subject} was ${type.toLowerCase()}`, event);
    } catch (error) {
      // One object that trips a declaration must not hold up the rest. The resync still covers it.
      this.#host.log.warning(`relay: cannot map ${subject}: ${messageOf(error)}`, {
        event: 'unmapped',
        error,
      });
      return undefined;
    }
  }

  /** Gives the seconds that the server asked us to wait. */
  #recover(error: unknown): number {
    // The end of a shift cuts off any attempt. That is a problem only if none has got anywhere.
    if (this.#host.deadline.remainingMs < MARGIN_MS / 2 && this.#hasReported) return 0;
    const { code, retryAfterSeconds = 0 } = error instanceof KubernetesError ? error : {};
    if (code === 410) this.#dropCursor('had expired');
    else this.#report(explainAbsentKind(this.#watch.resource, error));
    if (code === 404) this.#dropCursor('can run now that its kind is served');
    return retryAfterSeconds;
  }

  #report(error?: unknown): void {
    this.#hasReported = true;
    this.#host.report(error);
  }

  #dropCursor(why: string): void {
    this.#whyNoCursor = why;
    this.#host.setCursor(undefined);
  }
}
