import type { CloudName } from '../names.ts';
import { type Cloud, deleteIfPresent, type Ensured, findOrCreate } from './calls.ts';

export const describeTopic = ({ path }: CloudName): string => `the topic ${path}`;

export function ensureTopic(cloud: Cloud, name: CloudName): Promise<Ensured<object>> {
  return findOrCreate<object>(cloud, {
    what: describeTopic(name),
    get: ({ publisher }, options) => publisher.getTopic({ topic: name.path }, options),
    create: ({ publisher }, options) => publisher.createTopic({ name: name.path }, options),
    predicted: { name: name.path },
  });
}

export function deleteTopic(cloud: Cloud, name: CloudName): Promise<void> {
  return deleteIfPresent(cloud, describeTopic(name), ({ publisher }, options) =>
    publisher.deleteTopic({ topic: name.path }, options),
  );
}
