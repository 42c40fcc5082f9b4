import type { FromSchema } from 'json-schema-to-ts';
import { textMap } from '../common.ts';
import { objectSchema, type Resource } from './object.ts';

const configMapSchema = {
  ...objectSchema,
  properties: { ...objectSchema.properties, data: textMap, binaryData: textMap },
} as const;

export type ConfigMap = FromSchema<typeof configMapSchema>;

export const configMaps: Resource<ConfigMap> = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  plural: 'configmaps',
  namespaced: true,
  schema: configMapSchema,
};

export const namespaces: Resource = {
  apiVersion: 'v1',
  kind: 'Namespace',
  plural: 'namespaces',
  namespaced: false,
  schema: objectSchema,
};

export const events: Resource = {
  apiVersion: 'v1',
  kind: 'Event',
  plural: 'events',
  namespaced: true,
  schema: objectSchema,
};
