import { PassThrough } from 'node:stream';

/** Objects that have a number, and the stream of their changes. Faults of real streams are tested apart. */
export class SimulatedCluster {
  desired = new Map();
  /** What the controller wrote. Nothing watches it, so no event repairs a stale write. */
  applied = new Map();
  #history = [];
  #watches = new Set();

  change(name) {
    const resourceVersion = String(this.#history.length + 1);
    const type = this.desired.has(name) ? 'MODIFIED' : 'ADDED';
    this.desired.set(name, resourceVersion);
    this.#history.push(`${JSON.stringify({ type, object: { metadata: { name, resourceVersion } } })}\n`);
    for (const send of this.#watches) send(this.#history.at(-1));
  }

  api(clock, signal) {
    return {
      within: (scope) => this.api(clock, scope.signal),
      sharingReads: () => this.api(clock, signal),
      prepare() {},
      json: () =>
        clock.sleep(5).then(() => ({ metadata: { resourceVersion: String(this.#history.length) } })),
      open: ({ query }) => clock.sleep(5).then(() => this.#watch(query, clock, signal)),
    };
  }

  #watch({ resourceVersion, timeoutSeconds }, clock, signal) {
    const { process } = clock;
    const stream = Object.assign(new PassThrough(), { setTimeout: () => undefined });
    const send = (line) =>
      clock.runAs(process, () => setTimeout(() => stream.writable && stream.write(line), 5));
    const end = () => this.#watches.delete(send) && stream.end();
    this.#history.slice(Number(resourceVersion)).forEach(send);
    this.#watches.add(send);
    setTimeout(end, timeoutSeconds * 1000);
    signal.addEventListener('abort', end);
    return stream;
  }
}
