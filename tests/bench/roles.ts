import { namespaces } from '../../schemas/resources/core.ts';
import { roles } from '../../schemas/resources/rbac.ts';

export const RULES = [{ apiGroups: [''], resources: ['pods'], verbs: ['get', 'list'] }];

export const template = (name) => ({
  metadata: { name, namespace: 'kube-system', labels: { component: 'userClusterRole' } },
  rules: RULES,
});

export const createNamespaces = (rig, names) =>
  rig.createAll(
    namespaces,
    names.map((name) => ({ metadata: { name } })),
  );

export const followRoles = (rig, name) => rig.follow({ resource: roles, name });
