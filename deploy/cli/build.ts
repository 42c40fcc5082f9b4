import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { ExpectedError, messageOf } from '../../shared/support/errors.ts';
import { buildFunctions } from '../build/build.ts';
import { DESCRIPTION_FILE } from '../build/description.ts';

export async function build({ out }: { readonly out: string }): Promise<void> {
  try {
    mkdirSync(out, { recursive: true });
  } catch (error) {
    throw new ExpectedError(`cannot use ${out} as --out: ${messageOf(error)}`);
  }
  const { functions } = await buildFunctions(out);
  for (const { archive, bytes, sha256 } of Object.values(functions)) {
    console.log(
      `${join(out, archive).padEnd(32)} ${Math.round(bytes / 1024)} KiB  sha256:${sha256.slice(0, 12)}`,
    );
  }
  console.log(join(out, DESCRIPTION_FILE));
}
