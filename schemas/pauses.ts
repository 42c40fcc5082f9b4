import type { FromSchema } from 'json-schema-to-ts';
import { instant, text } from './common.ts';

export const PAUSES_VERSION = 1;

/** Without `cluster` it covers every cluster, and without `controller` every controller. */
const pauseSchema = {
  type: 'object',
  properties: { cluster: text, controller: text, reason: text, pausedAt: instant },
} as const;

export const pausesSchema = {
  type: 'object',
  required: ['version'],
  properties: {
    version: { const: PAUSES_VERSION },
    pauses: { type: 'object', additionalProperties: pauseSchema, default: {} },
  },
} as const;

export type Pause = FromSchema<typeof pauseSchema>;
export type PausesDocument = FromSchema<typeof pausesSchema>;
