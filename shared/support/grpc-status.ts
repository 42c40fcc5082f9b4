import { codeOf } from './errors.ts';

// Not taken from grpc-js, which would load it wherever a code is compared.
export const [NOT_FOUND, ALREADY_EXISTS, ABORTED] = [5, 6, 10];

/** For `catch`: one status is no failure. */
export function ignoring(code: number): (error: unknown) => undefined {
  return (error) => {
    if (codeOf(error) !== code) throw error;
  };
}
