import { StatusError } from '../grpc.ts';
import type { SubscriptionConfig } from './push-subscription.ts';

export interface Message {
  readonly data?: Buffer;
  readonly attributes?: Readonly<Record<string, string>>;
}

function demand(isMet: boolean, message: string): void {
  if (!isMet) throw new StatusError('INVALID_ARGUMENT', message);
}

export function checkName(name: string): void {
  const isValid = /^projects\/[^/]+\/(topics|subscriptions)\/(?!goog)[A-Za-z][-\w.~+%]{2,254}$/.test(name);
  demand(isValid, `Invalid resource name given (name=${name})`);
}

export function checkMessages(messages: readonly Message[]): void {
  demand(messages.length >= 1 && messages.length <= 1000, 'a request holds 1 to 1,000 messages');
  demand(
    messages.reduce((sum, { data }) => sum + (data?.length ?? 0), 0) <= 10_000_000,
    'a request is at most 10 MB',
  );
  for (const { data, attributes = {} } of messages) {
    const pairs = Object.entries(attributes);
    demand(pairs.length > 0 || Boolean(data?.length), 'a message needs data or an attribute');
    demand(pairs.length <= 100, 'a message has at most 100 attributes');
    const fit = pairs.every(
      ([key, value]) => Buffer.byteLength(key) <= 256 && Buffer.byteLength(value) <= 1024,
    );
    demand(fit, "an attribute's key is at most 256 bytes, and its value at most 1,024");
  }
}

export function checkSubscription({ name, ackDeadlineSeconds, pushConfig }: SubscriptionConfig): void {
  checkName(name);
  const seconds = ackDeadlineSeconds || 10;
  demand(seconds >= 10 && seconds <= 600, 'the acknowledgement deadline is 10 to 600 seconds');
  const { protocol, hostname = '' } = URL.parse(pushConfig?.pushEndpoint ?? '') ?? {};
  if (protocol !== 'http:' || !['127.0.0.1', 'localhost', '[::1]'].includes(hostname)) {
    throw new StatusError(
      'UNIMPLEMENTED',
      'the stand-in supports only push subscriptions to HTTP on loopback',
    );
  }
}
