import { randomUUID } from 'node:crypto';
import { FieldPath, FieldValue, Timestamp } from '@google-cloud/firestore';
import { expect, test } from '@jest/globals';
import { useGoogle } from '../support/google.ts';

const [INVALID_ARGUMENT, NOT_FOUND, ALREADY_EXISTS, FAILED_PRECONDITION] = [3, 5, 6, 9];

const google = useGoogle();
const newCollection = () => google.firestore.collection(`contract-${randomUUID()}`);
const newDocument = () => newCollection().doc('it');

test("an absent document is read with the server's time", async () => {
  const { exists, readTime } = await newDocument().get();
  expect(exists).toBe(false);
  expect(readTime).toBeInstanceOf(Timestamp);
});

test('values come back as they were written', async () => {
  const values = {
    text: 'ü',
    whole: 1,
    part: 0.5,
    no: false,
    nothing: null,
    at: new Timestamp(5, 6000),
    list: [{ a: [] }],
    map: {},
  };
  const document = newDocument();
  await document.create(values);
  expect((await document.get()).data()).toEqual(values);
});

test('create fails if the document exists, and update if it does not', async () => {
  const document = newDocument();
  await expect(document.update({ a: 1 })).rejects.toMatchObject({ code: NOT_FOUND });
  await document.create({ a: 1 });
  await expect(document.create({ a: 1 })).rejects.toMatchObject({ code: ALREADY_EXISTS });
});

test('of many updates from one version, exactly one wins', async () => {
  const document = newDocument();
  const { writeTime } = await document.create({ by: -1 });
  const updates = Array.from({ length: 5 }, (_, by) =>
    document.update({ by }, { lastUpdateTime: writeTime }),
  );
  const codes = (await Promise.allSettled(updates)).map(({ reason }) => reason?.code ?? 0);
  expect(codes.sort()).toEqual([0, ...Array(4).fill(FAILED_PRECONDITION)]);
});

test('a write that changes nothing keeps the version', async () => {
  const document = newDocument();
  const { writeTime } = await document.create({ a: 1 });
  await document.update({ a: 1 });
  expect((await document.get()).updateTime).toEqual(writeTime);
});

test('an update touches only the fields that it names', async () => {
  const document = newDocument();
  await document.create({ kept: 1, map: { 'a.b-c': 1, gone: 1, kept: 1 } });
  await document.update(new FieldPath('map', 'a.b-c'), 2, 'map.gone', FieldValue.delete());
  expect((await document.get()).data()).toEqual({ kept: 1, map: { 'a.b-c': 2, kept: 1 } });
});

test('a batch is applied whole or not at all', async () => {
  const [first, second] = [newDocument(), newDocument()];
  const commit = google.firestore.batch().create(first, { a: 1 }).update(second, { a: 1 }).commit();
  await expect(commit).rejects.toMatchObject({ code: NOT_FOUND });
  expect((await first.get()).exists).toBe(false);
});

test('a range matches only values of its type, and select projects', async () => {
  const collection = newCollection();
  const at = (seconds) => new Timestamp(seconds, 0);
  for (const dueAt of [at(1), at(2), at(3), 2, null]) await collection.add({ dueAt, other: 1 });
  await collection.add({ other: 1 });
  const { docs } = await collection
    .where('dueAt', '>', at(1))
    .where('dueAt', '<=', at(2))
    .select('dueAt')
    .get();
  expect(docs.map((it) => it.data())).toEqual([{ dueAt: at(2) }]);
});

test('in and array-contains match whole values', async () => {
  const collection = newCollection();
  for (const name of ['a', 'ab', 'b'])
    await collection.doc(name).create({ map: { name }, list: [name, 'all'] });
  const ids = async (...filter) => (await collection.where(...filter).get()).docs.map(({ id }) => id).sort();
  expect([await ids('map.name', 'in', ['a', 'b']), await ids('list', 'array-contains', 'a')]).toEqual([
    ['a', 'b'],
    ['a'],
  ]);
});

test('a merge creates a document or adds to it', async () => {
  const document = newDocument();
  for (const name of ['a', 'b']) await document.set({ map: { [name]: 1 } }, { mergeFields: [`map.${name}`] });
  expect((await document.get()).data()).toEqual({ map: { a: 1, b: 1 } });
});

test('a document over 1 MiB is refused', async () => {
  await expect(newDocument().create({ text: 'x'.repeat(2 ** 20) })).rejects.toMatchObject({
    code: INVALID_ARGUMENT,
  });
});
