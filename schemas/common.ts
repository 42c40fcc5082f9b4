// A `description` beside a `pattern` completes the error message "must be ...".

export const text = { type: 'string' } as const;
export const texts = { type: 'array', items: text } as const;
export const textMap = { type: 'object', additionalProperties: text } as const;

/** The loosest rule that Kubernetes has for a name, which is the one for RBAC objects. */
export const objectName = {
  type: 'string',
  maxLength: 4096,
  pattern: '^(?!\\.\\.?$)[^/%\\p{Cs}]+$',
  description: 'a valid path segment: not empty, "." or "..", and without "/" or "%"',
} as const;

export const dnsLabel = {
  type: 'string',
  pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$',
  description: 'a name of at most 63 lower-case letters, digits and inner dashes',
} as const;

export const dnsSubdomain = {
  type: 'string',
  pattern: '^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$',
  description: 'a name of at most 253 lower-case letters, digits and inner dashes or dots',
} as const;

export const kindName = {
  type: 'string',
  pattern: '^[A-Za-z][-A-Za-z0-9]{0,62}$',
  description: 'the name of a kind, such as Role',
} as const;

export const apiVersion = {
  type: 'string',
  pattern: '^([a-z0-9][-.a-z0-9]{0,252}/)?[a-z][-a-z0-9]{0,62}$',
  description: 'a version or group/version, such as v1 or apps/v1',
} as const;

/** Milliseconds since 1970 in the code, and a timestamp in Firestore. */
export const instant = { type: 'number' } as const;
