import type { FromSchema } from 'json-schema-to-ts';
import { texts } from '../../schemas/common.ts';
import { FINALIZERS } from './names.ts';

export const settingsSchema = {
  type: 'object',
  additionalProperties: false,
  properties: {
    finalizer: { enum: FINALIZERS, default: FINALIZERS[0] },
    // A GitOps controller would claim, and then prune, the clones that carry its tracking label.
    ignoredLabels: {
      ...texts,
      default: ['app.kubernetes.io/instance', 'argocd.argoproj.io/instance', 'app.kubernetes.io/managed-by'],
    },
  },
} as const;

export type Settings = FromSchema<typeof settingsSchema>;
