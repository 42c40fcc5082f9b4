import type { KubernetesObject } from '../../schemas/resources/object.ts';
import type { ControllerConfig } from '../../shared/config/configuration.ts';
import type { Rule } from '../../shared/controller/declaration.ts';
import { groupOf } from '../../shared/kubernetes/paths.ts';
import { RELAY } from '../../shared/runtime/names.ts';

export const DEFAULT_NAMESPACE = 'loopless-system';

const RBAC = 'rbac.authorization.k8s.io';
const labels = { 'app.kubernetes.io/part-of': 'loopless' };

export type Manifest = KubernetesObject & { readonly apiVersion: string; readonly kind: string };

/** What each function may do in a cluster. The relay can only list and watch what its controllers name. */
export function rulesByFunction(controllers: readonly ControllerConfig[]): Map<string, readonly Rule[]> {
  const relay = controllers
    .flatMap(({ declaration, settings }) => declaration.watches(settings))
    .map(({ resource, namespace, name }) => ({ resource, namespace, name, verbs: ['list', 'watch'] }));
  return new Map<string, readonly Rule[]>([
    [RELAY, relay],
    ...controllers.flatMap(({ declaration, settings }) =>
      [declaration, ...(declaration.companions ?? [])].map((it) => [it.name, it.rules(settings)] as const),
    ),
  ]);
}

/** A service account for each function, with its rules and no others. */
export function accessManifests(
  controllers: readonly ControllerConfig[],
  namespace = DEFAULT_NAMESPACE,
): Manifest[] {
  const perFunction = [...rulesByFunction(controllers)].flatMap(([name, rules]): Manifest[] => [
    {
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { name, namespace, labels },
      automountServiceAccountToken: false,
    },
    ...[...Map.groupBy(rules, (rule) => rule.namespace)].flatMap(([scope, scoped]) =>
      grant({ kind: 'ServiceAccount', name, namespace }, scope, scoped),
    ),
  ]);
  return [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, labels } }, ...perFunction];
}

function grant(
  subject: { kind: string; name: string; namespace: string },
  scope: string | undefined,
  rules: readonly Rule[],
): Manifest[] {
  const kind = scope === undefined ? 'ClusterRole' : 'Role';
  const apiVersion = `${RBAC}/v1`;
  const metadata = { name: `${subject.namespace}:${subject.name}`, namespace: scope, labels };
  const unique = new Map(rules.map(policyRule).map((rule) => [JSON.stringify(rule), rule]));
  return [
    { apiVersion, kind, metadata, rules: [...unique.values()] },
    {
      apiVersion,
      kind: `${kind}Binding`,
      metadata,
      roleRef: { apiGroup: RBAC, kind, name: metadata.name },
      subjects: [subject],
    },
  ];
}

function policyRule({ resource, subresource, name, verbs }: Rule): object {
  return {
    apiGroups: [groupOf(resource.apiVersion)],
    resources: [subresource ? `${resource.plural}/${subresource}` : resource.plural],
    resourceNames: name === undefined ? undefined : [name],
    verbs,
  };
}
