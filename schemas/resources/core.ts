import type { FromSchema } from 'json-schema-to-ts';
import { text, textMap } from '../common.ts';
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

const secretSchema = {
  ...objectSchema,
  properties: { ...objectSchema.properties, type: text, data: textMap },
} as const;

export type Secret = FromSchema<typeof secretSchema>;

export const secrets: Resource<Secret> = {
  apiVersion: 'v1',
  kind: 'Secret',
  plural: 'secrets',
  namespaced: true,
  schema: secretSchema,
};

const loadBalancerSchema = {
  type: 'object',
  properties: { ingress: { type: 'array', items: { type: 'object', properties: { ipMode: text } } } },
} as const;

const serviceSchema = {
  ...objectSchema,
  properties: {
    ...objectSchema.properties,
    spec: {
      type: 'object',
      properties: {
        type: text,
        selector: textMap,
        ports: {
          type: 'array',
          items: { type: 'object', required: ['port'], properties: { port: { type: 'integer' } } },
        },
      },
    },
    status: { type: 'object', properties: { loadBalancer: loadBalancerSchema } },
  },
} as const;

export type Service = FromSchema<typeof serviceSchema>;

export const services: Resource<Service> = {
  apiVersion: 'v1',
  kind: 'Service',
  plural: 'services',
  namespaced: true,
  schema: serviceSchema,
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
