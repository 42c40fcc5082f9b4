// What Istio and Envoy would make of a seed's EnvoyFilters. It shares no code with the controller, and throws
// at anything that it does not understand.

/** An address in binary digits, 32 or 128 of them. */
function bitsOf(address) {
  if (!address.includes(':')) {
    const octets = address.split('.').map((octet) => Number(octet).toString(2).padStart(8, '0'));
    return checkedBits(address, octets.join(''), 32);
  }
  const [head, tail = []] = address.split('::').map((part) => part.split(':').filter(Boolean));
  const groups = [...head, ...Array(8 - head.length - tail.length).fill('0'), ...tail];
  return checkedBits(
    address,
    groups.map((it) => Number(`0x${it}`).toString(2).padStart(16, '0')).join(''),
    128,
  );
}

function checkedBits(address, bits, width) {
  if (bits.length !== width || /[^01]/.test(bits)) throw new Error(`${address} is no address`);
  return bits;
}

const known = new Map();
const cachedBitsOf = (address) => known.get(address) ?? known.set(address, bitsOf(address)).get(address);

function inRange({ address_prefix, prefix_len = 0 }, { ip }) {
  const [range, client] = [cachedBitsOf(address_prefix), cachedBitsOf(ip)];
  return range.length === client.length && client.startsWith(range.slice(0, prefix_len));
}

/** Evaluates a message that has exactly one of the table's keys. */
function oneOf(table, message, ...context) {
  const [key, ...others] = Object.keys(message);
  if (others.length > 0 || !Object.hasOwn(table, key)) throw new Error(`unknown: ${JSON.stringify(message)}`);
  return table[key](message[key], ...context);
}

/** Evaluates every item, so that a fault is found even where an earlier item decides. */
function each(table, list, request) {
  if (!list?.length) throw new Error('Envoy refuses an empty list');
  return list.map((item) => oneOf(table, item, request));
}

const STRING_MATCHERS = {
  exact: (wanted, value) => value === wanted,
  contains: (wanted, value) => value.includes(wanted),
  suffix: (wanted, value) => value.endsWith(wanted),
  safe_regex: ({ regex }, value) => new RegExp(`^(?:${regex})$`).test(value),
};

function header({ name, string_match }, { headers, isHttpFilter }) {
  if (!isHttpFilter) throw new Error('a network filter sees no headers');
  const value = headers[name.toLowerCase()];
  return value !== undefined && oneOf(STRING_MATCHERS, string_match, value);
}

const PERMISSIONS = {
  any: (value) => value === true,
  header,
  and_rules: ({ rules }, request) => each(PERMISSIONS, rules, request).every(Boolean),
  or_rules: ({ rules }, request) => each(PERMISSIONS, rules, request).some(Boolean),
  not_rule: (rule, request) => !oneOf(PERMISSIONS, rule, request),
  requested_server_name: (matcher, { serverName = '' }) => oneOf(STRING_MATCHERS, matcher, serverName),
};

const PRINCIPALS = {
  any: (value) => value === true,
  header,
  and_ids: ({ ids }, request) => each(PRINCIPALS, ids, request).every(Boolean),
  or_ids: ({ ids }, request) => each(PRINCIPALS, ids, request).some(Boolean),
  not_id: (id, request) => !oneOf(PRINCIPALS, id, request),
  direct_remote_ip: inRange,
  remote_ip: inRange,
  source_ip: inRange,
};

/** `network` or `http` for an RBAC filter, and nothing for any other. */
export function rbacLayerOf(filter) {
  const type = /^type\.googleapis\.com\/envoy\.extensions\.filters\.(network|http)\.rbac\.v3\.RBAC$/;
  return type.exec(filter.typed_config?.['@type'])?.[1];
}

export function filterAdmits(filter, request) {
  const layer = rbacLayerOf(filter);
  const { rules } = filter.typed_config ?? {};
  if (!layer || !rules) return true;
  const seen = { ...request, isHttpFilter: layer === 'http' };
  const matches = Object.values(rules.policies ?? {}).map(({ permissions, principals }) =>
    [each(PERMISSIONS, permissions, seen), each(PRINCIPALS, principals, seen)].every((it) =>
      it.includes(true),
    ),
  );
  const action = rules.action ?? 'ALLOW';
  return oneOf(
    { ALLOW: () => matches.includes(true), DENY: () => !matches.includes(true) },
    { [action]: true },
  );
}

const selects = (selector = {}, labels) =>
  Object.entries(selector).every(([key, value]) => labels[key] === value);

/** A seed's objects, as far as they decide who gets in. */
export class Gateways {
  /** `objects` holds Deployments, Gateways, Clusters and EnvoyFilters, each with its `kind`. */
  constructor(objects) {
    this.ofKind = (kind) => objects.filter((it) => it.kind === kind);
  }

  /** The answer to a client on `api`, `vpn`, `internal` or `ingress`. All its requests must get the same. */
  admits(shoot, path, ip) {
    const answers = this[path](shoot).map(({ filters, ...request }) =>
      filters.map((filter) => filterAdmits(filter, { ...request, ip })).every(Boolean),
    );
    if (new Set(answers).size !== 1) throw new Error(`${ip} gets [${answers}] on ${path} of ${shoot}`);
    return answers[0];
  }

  api(shoot) {
    const addresses = this.#cluster(shoot).shoot.status.advertisedAddresses ?? [];
    const hosts = addresses
      .filter(({ name }) => name === 'external' || name === 'internal')
      .map(({ url }) => url.replace('https://', ''));
    return [{ serverName: hosts[0], filters: this.#chain(this.#deploymentOf(shoot), hosts) }];
  }

  vpn(shoot) {
    const target = `outbound|1194||vpn-seed-server.${shoot}.svc.cluster.local`;
    return [
      this.#http(shoot, 8132, { 'reversed-vpn': target }),
      this.#http(shoot, 8443, { 'x-gardener-destination': target }),
    ];
  }

  internal(shoot) {
    const own = this.#filtersOn(this.#deploymentOf(shoot)).find(({ metadata }) => metadata.name === shoot);
    if (own) return [{ filters: own.spec.configPatches[0].patch.value.filters }];
    const targets = [
      `outbound|443||kube-apiserver.${shoot}.svc.cluster.local`,
      `${shoot}--kube-apiserver-socket`,
    ];
    return targets.map((target) => this.#http(shoot, 8443, { 'x-gardener-destination': target }));
  }

  ingress(shoot) {
    const { domain } = this.#cluster(shoot).seed.spec.ingress;
    const own = this.#gatewaysIn(shoot).flatMap((gateway) =>
      gateway.spec.servers
        .flatMap(({ hosts }) => hosts.map((host) => host.split('/').at(-1)))
        .filter((host) => host.endsWith(`.${domain}`))
        .map((serverName) => ({ serverName, filters: this.#chain(this.#servedBy(gateway), [serverName]) })),
    );
    if (own.length > 0) return own;
    const nginx = this.#gatewaysIn('garden').findLast(({ metadata }) => metadata.name.startsWith('nginx-'));
    const serverName = `${shoot.replace(/^shoot-+/, 'gu-')}.${domain}`;
    return [{ serverName, filters: this.#chain(this.#servedBy(nginx), [`*.${domain}`]) }];
  }

  #cluster(shoot) {
    return this.ofKind('Cluster').find(({ metadata }) => metadata.name === shoot).spec;
  }

  #gatewaysIn(namespace) {
    return this.ofKind('Gateway').filter(({ metadata }) => metadata.namespace === namespace);
  }

  #deploymentOf(shoot) {
    return this.#servedBy(this.#gatewaysIn(shoot).find(({ metadata }) => metadata.name === 'kube-apiserver'));
  }

  #servedBy(gateway) {
    return this.ofKind('Deployment').find(({ metadata, spec }) =>
      gateway
        ? selects(gateway.spec.selector, spec.template.metadata.labels)
        : metadata.namespace === 'istio-ingress',
    );
  }

  #filtersOn(deployment) {
    return this.ofKind('EnvoyFilter').filter(
      ({ metadata, spec }) =>
        metadata.namespace === deployment.metadata.namespace &&
        selects(spec.workloadSelector?.labels, deployment.spec.template.metadata.labels),
    );
  }

  #inserted(deployment, layer, isMatch) {
    return this.#filtersOn(deployment)
      .flatMap(({ spec }) => spec.configPatches)
      .filter(({ applyTo, match }) => applyTo === `${layer.toUpperCase()}_FILTER` && isMatch(match.listener))
      .map(({ match, patch }) => {
        const fits = match.context === 'GATEWAY' && patch.operation === 'INSERT_FIRST';
        if (!fits || rbacLayerOf(patch.value) !== layer) throw new Error(`misplaced: ${patch.value.name}`);
        return patch.value;
      });
  }

  /** A patch that names no server applies to every chain. */
  #chain(deployment, serverNames) {
    return this.#inserted(
      deployment,
      'network',
      ({ filterChain: { sni } }) => !sni || serverNames.includes(sni),
    );
  }

  #http(shoot, port, headers) {
    const filters = this.#inserted(
      this.#deploymentOf(shoot),
      'http',
      ({ name }) => name === `0.0.0.0_${port}`,
    );
    return { headers, filters };
  }
}
