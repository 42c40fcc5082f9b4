import type { FromSchema } from 'json-schema-to-ts';
import { text, texts } from '../common.ts';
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

export const clusterRoles: Resource<Role> = {
  ...roles,
  kind: 'ClusterRole',
  plural: 'clusterroles',
  namespaced: false,
};

const referenceSchema = {
  type: 'object',
  required: ['kind', 'name'],
  properties: { kind: text, name: text, namespace: text },
} as const;

const bindingSchema = {
  ...objectSchema,
  required: ['metadata', 'roleRef'],
  properties: {
    ...objectSchema.properties,
    roleRef: referenceSchema,
    subjects: { type: 'array', items: referenceSchema },
  },
} as const;

export type RoleBinding = FromSchema<typeof bindingSchema>;

export const roleBindings: Resource<RoleBinding> = {
  apiVersion: roles.apiVersion,
  kind: 'RoleBinding',
  plural: 'rolebindings',
  namespaced: true,
  schema: bindingSchema,
};

export const clusterRoleBindings: Resource<RoleBinding> = {
  ...roleBindings,
  kind: 'ClusterRoleBinding',
  plural: 'clusterrolebindings',
  namespaced: false,
};
