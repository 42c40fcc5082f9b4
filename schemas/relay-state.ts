import type { FromSchema } from 'json-schema-to-ts';
import { instant, text, textMap } from './common.ts';

export const RELAY_STATE_VERSION = 1;

/** What one shift leaves the next about one cluster. */
export const relayStateSchema = {
  type: 'object',
  required: ['version', 'cluster', 'cursors', 'problems', 'resyncedAt'],
  properties: {
    version: { const: RELAY_STATE_VERSION },
    cluster: text,
    /** By watch: the resourceVersion up to which Pub/Sub has every event. */
    cursors: textMap,
    /** By watch: why it is not running. */
    problems: textMap,
    /** By controller: when its period was last started. */
    resyncedAt: { type: 'object', additionalProperties: instant },
    /** By controller: when one of its watches last opened. */
    contactedAt: { type: 'object', additionalProperties: instant, default: {} },
  },
} as const;

export type RelayState = FromSchema<typeof relayStateSchema>;
