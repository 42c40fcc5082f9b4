import { rmSync } from 'node:fs';
import process from 'node:process';

export default function tearDown() {
  const scratch = process.env.LOOPLESS_TEST_SCRATCH;
  if (process.env.LOOPLESS_TEST_KEEP) process.stderr.write(`The tests' logs are in ${scratch}\n`);
  else rmSync(scratch, { recursive: true, force: true });
}
