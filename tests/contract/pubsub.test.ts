import { randomUUID } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { afterEach, expect, test } from '@jest/globals';
import { eventually } from '../support/eventually.ts';
import { useGoogle } from '../support/google.ts';
import { serveLoopback } from '../support/loopback.ts';

const [INVALID_ARGUMENT, NOT_FOUND, ALREADY_EXISTS] = [3, 5, 6];

const google = useGoogle();
const newName = () => `contract-${randomUUID()}`;
let receiver;
afterEach(() => receiver?.close());

/** A topic whose pushes get these statuses in turn, and then 204. */
async function pushedTopic(...statuses) {
  const pushes = [];
  receiver = await serveLoopback(async (request, response) => {
    pushes.push(await json(request));
    response.writeHead(statuses.shift() ?? 204).end();
  });
  const name = newName();
  const [topic] = await google.pubsub.createTopic(name);
  await topic.createSubscription(name, { pushConfig: { pushEndpoint: receiver.url } });
  return { topic, pushes, name };
}

test('a message is pushed in its envelope', async () => {
  const { topic, pushes, name } = await pushedTopic();
  const messageId = await topic.publishMessage({ data: Buffer.from([0, 255]), attributes: { 'ce-id': 'ü' } });
  await eventually(() => expect(pushes).toHaveLength(1));
  expect(pushes[0]).toMatchObject({
    subscription: `projects/demo/subscriptions/${name}`,
    message: {
      messageId,
      data: 'AP8=',
      attributes: { 'ce-id': 'ü' },
      publishTime: expect.stringMatching(/^\d{4}-.*Z$/),
    },
  });
});

test('a 4xx or 5xx brings the same message back', async () => {
  const { topic, pushes } = await pushedTopic(400, 503);
  const messageId = await topic.publishMessage({ json: {} });
  await eventually(() =>
    expect(pushes.map(({ message }) => message.messageId)).toEqual(Array(3).fill(messageId)),
  );
});

test('a topic must exist to be used, and not exist to be created', async () => {
  const name = newName();
  await expect(google.pubsub.topic(name).publishMessage({ json: {} })).rejects.toMatchObject({
    code: NOT_FOUND,
  });
  await expect(google.pubsub.subscription(name).delete()).rejects.toMatchObject({ code: NOT_FOUND });
  await google.pubsub.createTopic(name);
  await expect(google.pubsub.createTopic(name)).rejects.toMatchObject({ code: ALREADY_EXISTS });
});

test.each(['ab', '1abc', 'google-it'])('the topic name %s is refused', async (name) => {
  await expect(google.pubsub.createTopic(name)).rejects.toMatchObject({ code: INVALID_ARGUMENT });
});

test('an attribute over 1,024 bytes is refused', async () => {
  const [topic] = await google.pubsub.createTopic(newName());
  const published = topic.publishMessage({ attributes: { long: 'ü'.repeat(513) } });
  await expect(published).rejects.toMatchObject({ code: INVALID_ARGUMENT });
});
