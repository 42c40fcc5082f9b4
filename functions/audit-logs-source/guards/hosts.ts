import { isIP } from 'node:net';
import { urlToHttpOptions } from 'node:url';
import { quoted, sinkNotAllowed } from '../errors.ts';
import type { Settings } from '../settings.ts';
import { checkAddress } from './addresses.ts';

/** Where a source lives, as far as the guards care. */
export interface Tenancy {
  readonly namespace: string;
  readonly settings: Settings;
  readonly otherClusters: ReadonlyMap<string, Settings>;
}

const comparable = (host: string): string => host.toLowerCase().replace(/\.$/, '');

/** Without the brackets of an IPv6 address. */
export const bareHost = (url: URL): string => urlToHttpOptions(url).hostname ?? '';

/** Only a host that URL parsing leaves as it is could ever match. */
export function isHostPattern(pattern: string): boolean {
  const host = comparable(pattern).replace(/^\*\./, 'any.');
  return /^([-\w]+(\.[-\w]+)*|\[.+\])$/.test(host) && URL.parse(`http://${host}`)?.hostname === host;
}

export function isClusterLocal(url: URL, { clusterDomain }: Settings): boolean {
  return comparable(url.hostname).endsWith(`.${clusterDomain}`);
}

/** Throws unless a source may send to this URL. A name's addresses are checked at each delivery. */
export function checkDestination(url: URL, tenancy: Tenancy): void {
  const { settings, otherClusters } = tenancy;
  const host = comparable(url.hostname);
  if (url.protocol !== 'http:' && url.protocol !== 'https:') {
    throw sinkNotAllowed(`the scheme ${quoted(url.protocol.slice(0, -1))} is not http or https`);
  }
  if (url.username || url.password)
    throw sinkNotAllowed('the destination must not hold a user name or password');
  if (isClusterLocal(url, settings) && otherClusters.values().some((other) => isClusterLocal(url, other))) {
    throw sinkNotAllowed(
      `the host ${quoted(host)} could be in another cluster, which has the same setting clusterDomain`,
    );
  }
  if (
    !isOwnService(host, tenancy) &&
    !settings.allowedSinkHosts.some((it) => matches(host, comparable(it)))
  ) {
    throw sinkNotAllowed(`the host ${quoted(host)} is not in the setting allowedSinkHosts`);
  }
  if (isIP(bareHost(url))) checkAddress(bareHost(url), { ...settings, isClusterLocal: false });
}

function isOwnService(host: string, { namespace, settings }: Tenancy): boolean {
  const [name, ...rest] = host.split('.');
  return name !== '' && rest.join('.') === `${namespace}.svc.${settings.clusterDomain}`;
}

function matches(host: string, pattern: string): boolean {
  if (host.split('.').includes('')) return false;
  return pattern.startsWith('*.') ? host.endsWith(pattern.slice(1)) : host === pattern;
}
