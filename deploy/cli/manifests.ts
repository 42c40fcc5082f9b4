import { stringify } from 'yaml';
import { dnsLabel } from '../../schemas/common.ts';
import { ConfigurationError } from '../../shared/config/configuration.ts';
import { validate } from '../../shared/support/validate.ts';
import { loadConfiguration } from '../configuration-file.ts';
import { accessManifests } from '../manifests/rbac.ts';

export interface ManifestsOptions {
  readonly config?: string;
  readonly cluster?: string;
  readonly namespace: string;
}

export async function manifests({ config, cluster, namespace }: ManifestsOptions): Promise<void> {
  validate(dnsLabel, namespace, ({ message }) => new ConfigurationError(`--namespace ${message}`));
  const clusters = await loadConfiguration(config);
  const names = clusters.map(({ name }) => name).join(', ');
  const texts = clusters
    .filter(({ name }) => cluster === undefined || name === cluster)
    .map(({ controllers }) => accessManifests(controllers, namespace).map(asYaml).join('---\n'));
  const [text] = texts;
  if (text === undefined)
    throw new ConfigurationError(`there is no cluster "${cluster ?? ''}"; choose from: ${names}`);
  if (new Set(texts).size > 1) {
    throw new ConfigurationError(
      `the clusters need different rules, so give --cluster with one of: ${names}`,
    );
  }
  process.stdout.write(text);
}

// kubectl reads YAML 1.1, in which a namespace named "no" would be a boolean.
const asYaml = (manifest: object): string =>
  stringify(manifest, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
