import type { FromSchema } from 'json-schema-to-ts';
import { texts } from '../common.ts';
import { objectSchema, type Resource } from './object.ts';

const roleSchema = {
  ...objectSchema,
  properties: {
    ...objectSchema.properties,
    rules: {
      type: 'array',
      nullable: true,
      items: { type: 'object', additionalProperties: { ...texts, nullable: true } },
    },
  },
} as const;

export type Role = FromSchema<typeof roleSchema>;

export const roles: Resource<Role> = {
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'Role',
  plural: 'roles',
  namespaced: true,
  schema: roleSchema,
};
