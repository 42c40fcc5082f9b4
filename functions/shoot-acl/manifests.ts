import type { Companions } from '../../schemas/environment.ts';
import { extensions } from '../../schemas/resources/gardener.ts';
import { envoyFilters } from '../../schemas/resources/istio.ts';
import { EXTENSION, TECHNICAL_ID_PREFIX, WEBHOOK } from './names.ts';
import { TIMEOUT_SECONDS, webhookPath } from './webhook/endpoint.ts';

const labels = { 'app.kubernetes.io/part-of': 'loopless' };

/** It has no `deployment`, since there are no pods to install. */
const controllerRegistration = {
  apiVersion: 'core.gardener.cloud/v1beta1',
  kind: 'ControllerRegistration',
  metadata: { name: EXTENSION, labels },
  spec: { resources: [{ kind: extensions.kind, type: EXTENSION }] },
};

const FIRST_PATCH = 'object.spec.configPatches[0].patch';

// While the webhook is down it blocks what it matches, so it matches only objects that it could change.
const matchConditions = [
  {
    name: 'named-after-a-shoot',
    expression: `has(object.metadata.name) && object.metadata.name.startsWith('${TECHNICAL_ID_PREFIX}')`,
  },
  {
    name: 'adds-a-filter-chain',
    expression: [
      'has(object.spec)',
      'has(object.spec.configPatches)',
      'size(object.spec.configPatches) > 0',
      `has(${FIRST_PATCH})`,
      `has(${FIRST_PATCH}.value)`,
      `has(${FIRST_PATCH}.value.filters)`,
    ].join(' && '),
  },
];

export function manifests(cluster: string, companions: Companions): Record<string, object[]> {
  const url = companions[WEBHOOK]?.url;
  return {
    cluster: url === undefined ? [] : [webhookConfiguration(url + webhookPath(cluster))],
    garden: [controllerRegistration],
  };
}

function webhookConfiguration(url: string): object {
  const [group, version] = envoyFilters.apiVersion.split('/');
  const rule = {
    apiGroups: [group],
    apiVersions: [version],
    resources: [envoyFilters.plural],
    operations: ['CREATE', 'UPDATE'],
    scope: 'Namespaced',
  };
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: `loopless-${WEBHOOK}`, labels },
    webhooks: [
      {
        name: 'acl.stackit.cloud',
        clientConfig: { url },
        rules: [rule],
        matchConditions,
        admissionReviewVersions: ['v1'],
        failurePolicy: 'Fail',
        reinvocationPolicy: 'IfNeeded',
        sideEffects: 'None',
        timeoutSeconds: TIMEOUT_SECONDS,
      },
    ],
  };
}
