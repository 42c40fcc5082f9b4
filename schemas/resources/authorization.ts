import type { FromSchema } from 'json-schema-to-ts';
import { text } from '../common.ts';

const accessReviewSchema = {
  type: 'object',
  required: ['status'],
  properties: {
    status: {
      type: 'object',
      required: ['allowed'],
      properties: { allowed: { type: 'boolean' }, evaluationError: text },
    },
  },
} as const;

export type AccessReview = FromSchema<typeof accessReviewSchema>;

/** A question that is never stored, so it has no name. */
export const accessReviews = {
  apiVersion: 'authorization.k8s.io/v1',
  kind: 'SubjectAccessReview',
  plural: 'subjectaccessreviews',
  schema: accessReviewSchema,
} as const;
