import { refuseUnsupported, serveGrpc, type StandIn, StatusError } from '../grpc.ts';
import { checkMessages, checkName, checkSubscription, type Message } from './limits.ts';
import { PushSubscription, type SubscriptionConfig } from './push-subscription.ts';

/** Pub/Sub in memory, as far as Loopless uses it. tests/contract describes its behaviour. */
export async function startPubSub(): Promise<StandIn> {
  const broker = new Broker();
  const services = {
    'google.pubsub.v1.Publisher': {
      CreateTopic: broker.createTopic.bind(broker),
      DeleteTopic: broker.deleteTopic.bind(broker),
      Publish: broker.publish.bind(broker),
    },
    'google.pubsub.v1.Subscriber': {
      CreateSubscription: broker.createSubscription.bind(broker),
      DeleteSubscription: broker.deleteSubscription.bind(broker),
    },
  };
  const server = await serveGrpc([{ protosOf: '@google-cloud/pubsub-api', services }]);
  return {
    address: server.address,
    stop() {
      server.stop();
      broker.stop();
    },
  };
}

class Broker {
  readonly #topics = new Map<string, Set<PushSubscription>>();
  readonly #subscriptions = new Map<string, PushSubscription>();
  #lastMessageId = 0;

  createTopic(topic: { name: string }): object {
    checkName(topic.name);
    if (this.#topics.has(topic.name)) throw alreadyExists(topic.name);
    this.#topics.set(topic.name, new Set());
    return topic;
  }

  deleteTopic({ topic }: { topic: string }): object {
    find(this.#topics, topic);
    this.#topics.delete(topic);
    return {};
  }

  publish({ topic, messages = [] }: { topic: string; messages?: Message[] }): object {
    const subscriptions = find(this.#topics, topic);
    checkMessages(messages);
    const publishTime = new Date().toISOString();
    const messageIds = messages.map(({ data, attributes }) => {
      const messageId = String(++this.#lastMessageId);
      const message = { data: data?.toString('base64') || undefined, attributes, messageId, publishTime };
      for (const subscription of subscriptions) subscription.offer(message);
      return messageId;
    });
    return { messageIds };
  }

  createSubscription(config: SubscriptionConfig): object {
    refuseUnsupported(config, ['name', 'topic', 'pushConfig', 'ackDeadlineSeconds', 'retryPolicy']);
    checkSubscription(config);
    if (this.#subscriptions.has(config.name)) throw alreadyExists(config.name);
    const subscription = new PushSubscription(config);
    find(this.#topics, config.topic).add(subscription);
    this.#subscriptions.set(config.name, subscription);
    return config;
  }

  deleteSubscription({ subscription: name }: { subscription: string }): object {
    const subscription = find(this.#subscriptions, name);
    subscription.stop();
    this.#topics.get(subscription.config.topic)?.delete(subscription);
    this.#subscriptions.delete(name);
    return {};
  }

  stop(): void {
    for (const subscription of this.#subscriptions.values()) subscription.stop();
  }
}

function find<T>(resources: ReadonlyMap<string, T>, name: string): T {
  const resource = resources.get(name);
  if (!resource) throw new StatusError('NOT_FOUND', `Resource not found (resource=${name})`);
  return resource;
}

function alreadyExists(name: string): StatusError {
  return new StatusError('ALREADY_EXISTS', `Resource already exists in the project (resource=${name})`);
}
