import { Agent, request } from 'node:http';
import { type ProtoTime, toMicros } from '../grpc.ts';

export interface SubscriptionConfig {
  readonly name: string;
  readonly topic: string;
  readonly pushConfig?: { readonly pushEndpoint?: string };
  readonly ackDeadlineSeconds?: number;
  readonly retryPolicy?: { readonly minimumBackoff?: ProtoTime; readonly maximumBackoff?: ProtoTime };
}

/** A message as a push shows it. */
export interface PushedMessage {
  readonly data?: string;
  readonly attributes?: Readonly<Record<string, string>>;
  readonly messageId: string;
  readonly publishTime: string;
}

const ACKNOWLEDGEMENTS = [102, 200, 201, 202, 204];
const MOST_OUTSTANDING = 32;
/** Pub/Sub's own pause after a failed push, which no retry policy shortens. */
const LEAST_BACKOFF_MS = 100;

/** Pushes each message until it is acknowledged. */
export class PushSubscription {
  readonly config: SubscriptionConfig;
  readonly #agent = new Agent({ keepAlive: true, timeout: 4000 });
  readonly #ready: { message: PushedMessage; failures: number }[] = [];
  #outstanding = 0;
  #stopped = false;

  constructor(config: SubscriptionConfig) {
    this.config = config;
  }

  offer(message: PushedMessage, failures = 0): void {
    this.#ready.push({ message, failures });
    this.#pump();
  }

  stop(): void {
    this.#stopped = true;
    this.#agent.destroy();
  }

  #pump(): void {
    while (!this.#stopped && this.#outstanding < MOST_OUTSTANDING) {
      const next = this.#ready.shift();
      if (!next) return;
      this.#outstanding++;
      void this.#push(next.message).then((isAcknowledged) => {
        this.#outstanding--;
        if (!isAcknowledged) {
          setTimeout(
            () => this.offer(next.message, next.failures + 1),
            this.#backoffMs(next.failures),
          ).unref();
        }
        this.#pump();
      });
    }
  }

  #backoffMs(earlierFailures: number): number {
    const { minimumBackoff = {}, maximumBackoff = {} } = this.config.retryPolicy ?? {};
    const micros = Math.min(
      toMicros(minimumBackoff) * 2 ** Math.min(earlierFailures, 20),
      toMicros(maximumBackoff),
    );
    return Math.max(LEAST_BACKOFF_MS, micros / 1000);
  }

  #push(message: PushedMessage): Promise<boolean> {
    const { name, pushConfig, ackDeadlineSeconds } = this.config;
    const options = {
      method: 'POST',
      agent: this.#agent,
      headers: { 'content-type': 'application/json' },
      timeout: (ackDeadlineSeconds || 10) * 1000,
    };
    return new Promise((resolve) => {
      const push = request(pushConfig?.pushEndpoint ?? '', options, (response) => {
        response.resume();
        resolve(ACKNOWLEDGEMENTS.includes(response.statusCode ?? 0));
      });
      push.on('timeout', () => push.destroy()).on('error', () => resolve(false));
      push.end(JSON.stringify({ message, subscription: name }));
    });
  }
}
