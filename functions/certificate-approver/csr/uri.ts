import { isIPv6 } from 'node:net';
import { refuse } from './refusal.ts';

const CHARACTERS = /^(?:[\w\-.~:/?#[\]@!$&'()*+,;=]|%[0-9a-f]{2})*$/i;
const PARTS =
  /^(?:(?<scheme>[a-z][a-z0-9+.-]*):|(?![^/?#]*:))(?:\/\/(?<authority>[^/?#]*))?[^#]*(?:#[^#]*)?$/i;
const AUTHORITY = /^(?:(?<user>[^@[\]]*)@)?(?:\[(?<address>[^\]]*)\]|(?<host>[^@:[\]]*))(?::\d*)?$/;

/** A URI as policies see it. `URL` would not do: it folds the host's case and drops dot segments. */
export function readUri(uri: string): string {
  if (!CHARACTERS.test(uri)) refuse('a URI name holds a character or an escape outside RFC 3986');
  const { scheme = '', authority } = PARTS.exec(uri)?.groups ?? unparsable();
  if (authority) checkAuthority(authority);
  return scheme.toLowerCase() + uri.slice(scheme.length).replace(/#$/, '');
}

function checkAuthority(authority: string): void {
  const { user, address, host } = AUTHORITY.exec(authority)?.groups ?? unparsable();
  if (user?.includes('%')) refuse('a URI name has an escape in its user info');
  if (address !== undefined && !isIPv6(address.replace(/%25[\w.~-]+$/, '%0'))) unparsable();
  // An empty label, or an ASCII character in disguise.
  if (host && /^\.|\.\.|\.$|%[0-7]/.test(host)) unparsable();
}

function unparsable(): never {
  return refuse('a URI name cannot be parsed');
}
