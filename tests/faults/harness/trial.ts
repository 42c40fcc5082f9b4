import { keyFor, resyncKey } from '../../../shared/controller/keys.ts';
import { isStaleRead } from '../../../shared/kubernetes/errors.ts';
import { continueTrace } from '../../../shared/logging/trace.ts';
import { FirestoreProgressStore } from '../../../shared/progress/store.ts';
import { reconcileUnderLease } from '../../../shared/reconcile/loop.ts';
import { ExpectedError } from '../../../shared/support/errors.ts';
import { capturedLog } from '../../support/log.ts';

// Invocations run one at a time here, so a lease that is already over stands for the wait until it would be.
const TIMING = { handlerSeconds: 50, leaseSeconds: 0 };
const MOST_INVOCATIONS = 60;

class Crash extends ExpectedError {}

function selects(labelSelector, labels = {}) {
  const [, name, operator, value] = /^([^!=]+)(!?=)?(.*)$/.exec(labelSelector);
  return operator ? (labels[name] === value) === (operator === '=') : name in labels;
}

let trials = 0;

/**
 * Plays the relay and Pub/Sub for one controller, and runs its real reconciler under the real lease.
 * `fault` is `{kind, at}`: what happens, and to which write or event of a step, counted from 1.
 */
export class Trial {
  fault = {};
  /** In the current step. */
  counts = { writes: 0, events: 0 };
  changes = [];
  violations = [];
  #queue = [];
  // Gives each trial progress documents of its own.
  #clusterName = `trial-${++trials}`;

  constructor({ config, reconcile, cluster, firestore, binding }) {
    Object.assign(this, { config, reconcile, cluster, firestore, binding, ...capturedLog('ERROR') });
    this.watches = config.declaration.watches(config.settings);
  }

  /** A user's writes, which cause events as the controller's do. */
  user = {
    create: async (resource, object) =>
      this.#observe(resource.kind, 'ADDED', await this.cluster.create(resource, object)),
    patch: async (resource, ...rest) =>
      this.#observe(resource.kind, 'MODIFIED', await this.cluster.patch(resource, ...rest)),
    delete: async (resource, { name, namespace }) => {
      const before = await this.cluster.get(resource, name, namespace);
      await this.cluster.delete(resource, name, namespace);
      this.#observe(resource.kind, before.metadata.finalizers ? 'MODIFIED' : 'DELETED', before);
    },
  };

  #observe(kind, type, object) {
    for (const watch of this.watches.filter(({ resource }) => resource.kind === kind)) {
      const isSelected = !watch.labelSelector || selects(watch.labelSelector, object.metadata.labels);
      const key = isSelected && (watch.accepts?.(type, object) ?? true) && keyFor(watch, object.metadata);
      if (key) this.#send(key);
    }
  }

  #send(key) {
    const { kind, at } = this.fault;
    const isHit = ++this.counts.events === at;
    if (kind === 'drop' && isHit) return;
    if (kind === 'reorder') this.#queue.unshift(key);
    else this.#queue.push(key, ...(kind === 'repeat' ? [key] : []));
  }

  /** Delivers events until none is left. With `untilCrash`, the one that crashed is still waiting then. */
  async settle({ untilCrash = false } = {}) {
    for (let invocations = 0; this.#queue.length > 0; invocations++) {
      if (invocations > MOST_INVOCATIONS)
        throw new Error(`it does not settle: ${this.entries.at(-1)?.message}`);
      const key = this.#queue.shift();
      const { outcome, hasCrashed } = await this.#invoke(key);
      if (hasCrashed || ['retrying', 'unfinished'].includes(outcome?.status)) this.#queue.push(key);
      if (hasCrashed && untilCrash) return;
    }
  }

  resync() {
    this.#queue.push(resyncKey(this.config.declaration));
    return this.settle();
  }

  async #invoke(key) {
    const instance = { hasCrashed: false };
    const real = new FirestoreProgressStore(this.firestore, this.log);
    const lost = () => Promise.reject(new ExpectedError('the reply was lost'));
    const result = await reconcileUnderLease({
      work: { cluster: this.#clusterName, controller: this.config.declaration.name, key },
      trigger: 'direct',
      timing: TIMING,
      trace: continueTrace(),
      log: this.log,
      store: {
        read: (work) => real.read(work),
        write: (next, basis) =>
          this.#write(
            instance,
            () => real.write(next, basis),
            () => undefined,
          ),
      },
      effects: {
        seam: (change, perform, preview) =>
          this.#write(instance, () => this.#perform(change, perform, preview()), lost),
      },
      binding: {
        reconcile: (it, context) =>
          this.reconcile(it, {
            ...context,
            cluster: 'local',
            emit: async (event) => instance.hasCrashed || context.emit(event),
          }),
        api: this.cluster.api,
        settings: this.config.settings,
        otherClusters: new Map(),
        publish: async (work) => instance.hasCrashed || this.#send(work.key),
        ...this.binding,
      },
    }).catch((error) => (error instanceof Crash ? {} : Promise.reject(error)));
    return { ...result, ...instance };
  }

  async #write(instance, perform, lost) {
    const isHit = !instance.hasCrashed && ++this.counts.writes === this.fault.at;
    const crashIf = (kind) => {
      instance.hasCrashed ||= isHit && this.fault.kind === kind;
      if (instance.hasCrashed) throw new Crash('crashed');
    };
    crashIf('crash before');
    const result = await perform();
    crashIf('crash after');
    return isHit && this.fault.kind === 'lost reply' ? lost() : result;
  }

  async #perform(change, perform, { before }) {
    const { kind, at } = this.fault;
    if (before && kind === 'rival write' && this.counts.writes === at)
      return this.#raceWithRival(change, perform, before);
    const result = await perform();
    this.changes.push(change.description);
    const isGone =
      change.action === 'delete' || (result?.metadata?.deletionTimestamp && !result.metadata.finalizers);
    const type = isGone ? 'DELETED' : before ? 'MODIFIED' : 'ADDED';
    if (change.object) this.#observe(change.object.kind, type, change.action === 'delete' ? before : result);
    return result;
  }

  /** Someone else changes the object between our read and our write, which must then be refused. */
  async #raceWithRival({ description, object }, perform, { metadata }) {
    const { resource } = this.config.declaration
      .rules(this.config.settings)
      .find((rule) => rule.resource.kind === object.kind);
    for (const rival of ['was here', null])
      await this.cluster.patch(resource, metadata, { metadata: { annotations: { rival } } });
    try {
      const result = await perform();
      this.violations.push(`${description} over a rival's write`);
      return result;
    } catch (error) {
      if (!isStaleRead(error)) this.violations.push(`${description}: ${error.message}`);
      throw error;
    }
  }
}
