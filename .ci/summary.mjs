// Prints the closing line of .ci/run. A failed check, or a suite that could not run, counts as a failure.
import { existsSync, readFileSync } from 'node:fs';
import process from 'node:process';
import { stripVTControlCharacters } from 'node:util';

const RECALLED_IN_A_FILE = 3;

/** The first cause of a failure again, since the end of a long log is what gets read. */
function recallFailure({ fullName, failureMessages: [first] }) {
  const lines = stripVTControlCharacters(first).split('\n').slice(0, 15);
  process.stdout.write(`== FAILED: ${fullName}\n${lines.join('\n')}\n`);
}

const [failedChecks, ...runs] = process.argv.slice(2);
let [passed, failed] = [0, Number(failedChecks)];
for (const run of runs) {
  const jest = existsSync(`${run}.json`) ? JSON.parse(readFileSync(`${run}.json`, 'utf8')) : {};
  const { numPassedTests = 0, numFailedTests = 0, numRuntimeErrorTestSuites = 0 } = jest;
  const exitedBadly = Number(readFileSync(`${run}.status`, 'utf8')) !== 0;
  passed += numPassedTests;
  failed += Math.max(numFailedTests + numRuntimeErrorTestSuites, Number(exitedBadly));
  for (const { assertionResults } of jest.testResults ?? []) {
    const failures = assertionResults.filter(({ failureMessages }) => failureMessages.length > 0);
    failures.slice(0, RECALLED_IN_A_FILE).forEach(recallFailure);
  }
}

process.stdout.write(`${passed} passed, ${failed} failed\n`);
process.exitCode = failed === 0 ? 0 : 1;
