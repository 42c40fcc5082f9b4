import { objectSchema, type Resource } from './object.ts';

export const deployments: Resource = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  plural: 'deployments',
  namespaced: true,
  schema: objectSchema,
};
