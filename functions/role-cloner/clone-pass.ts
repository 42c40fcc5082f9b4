import { done, type Outcome, retrying } from '../../shared/controller/outcome.ts';
import { type ClonerContext, converge, observe, type Result } from './converge.ts';
import { report } from './report.ts';

const REASONS: Readonly<Record<Result['action'], string>> = {
  none: 'already as it should be',
  conflict: 'this Role is no clone, so it is left alone',
  create: 'the missing clone was created',
  patch: 'the clone was brought in step with its template',
  delete: 'the clone had no live template',
};

/** One name in one namespace. */
export async function reconcileClone(
  context: ClonerContext,
  name: string,
  namespace: string,
): Promise<Outcome> {
  const observation = await observe(context, name, namespace);
  const result = await converge(context, observation);
  const failure = await report(context, observation.source, [result]);
  return failure ? retrying(failure) : done(REASONS[result.action]);
}
