// Which field of `spec.allowed` covers what, each in the order in which its violations are reported.

export const ALLOWED = 'spec.allowed';
export const SUBJECT = `${ALLOWED}.subject`;

export const COMMON_NAME = '2.5.4.3';
export const SERIAL_NUMBER = '2.5.4.5';

export const ALT_NAME_LISTS = [
  ['dnsNames', 'dnsName'],
  ['ipAddresses', 'ipAddress'],
  ['uris', 'uri'],
  ['emailAddresses', 'emailAddress'],
] as const;

export const SUBJECT_LISTS = [
  ['organizations', '2.5.4.10'],
  ['countries', '2.5.4.6'],
  ['organizationalUnits', '2.5.4.11'],
  ['localities', '2.5.4.7'],
  ['provinces', '2.5.4.8'],
  ['streetAddresses', '2.5.4.9'],
  ['postalCodes', '2.5.4.17'],
] as const;

/** The subject attributes that have a field of their own. */
export const NAMED_ATTRIBUTES: ReadonlyMap<string, string> = new Map([
  [COMMON_NAME, `${ALLOWED}.commonName`],
  [SERIAL_NUMBER, `${SUBJECT}.serialNumber`],
  ...SUBJECT_LISTS.map(([field, oid]) => [oid, `${SUBJECT}.${field}`] as const),
]);
