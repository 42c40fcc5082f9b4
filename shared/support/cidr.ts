import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';

/** Canonical: no host bits, IPv6 in its short form, and an IPv4-mapped range as IPv4. */
export interface Cidr {
  readonly address: string;
  readonly length: number;
}

const MAPPED_PREFIX_BITS = 96;

export function parseCidr(text: string): Cidr | undefined {
  const [, address = '', digits] = /^([^/%]+)\/(\d+)$/.exec(text) ?? [];
  const length = Number(digits);
  // Stricter than ipaddr.js, which reads 010.0.0.0 as octal.
  const family = isIP(address);
  if (family === 4 && length <= 32) return ipv4Range(address, length);
  if (family === 6 && length <= 128) return ipv6Range(address, length);
  return undefined;
}

/** The range that holds one address and no other. */
export const singleAddress = (address: string): string => `${address}/${isIP(address) === 6 ? 128 : 32}`;

/** Keeps the first of each. */
export function distinct(cidrs: readonly Cidr[]): Cidr[] {
  return [...new Map(cidrs.map((cidr) => [`${cidr.address}/${cidr.length}`, cidr])).values()];
}

function ipv4Range(address: string, length: number): Cidr {
  return { address: ipaddr.IPv4.networkAddressFromCIDR(`${address}/${length}`).toString(), length };
}

function ipv6Range(address: string, length: number): Cidr {
  // In hex first, because ipaddr.js takes ::1.2.3.4 for ::ffff:1.2.3.4, which is another address.
  const hex = new URL(`http://[${address}]`).hostname.slice(1, -1);
  const network = ipaddr.IPv6.networkAddressFromCIDR(`${hex}/${length}`);
  return network.isIPv4MappedAddress()
    ? ipv4Range(network.toIPv4Address().toString(), length - MAPPED_PREFIX_BITS)
    : { address: network.toRFC5952String(), length };
}
