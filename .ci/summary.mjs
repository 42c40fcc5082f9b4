// Prints the closing line of .ci/run. A failed check, or a suite that could not run, counts as a failure.
import { existsSync, readFileSync } from 'node:fs';
import process from 'node:process';

const [report, testStatus, failedChecks] = process.argv.slice(2);
const jest = existsSync(report) ? JSON.parse(readFileSync(report, 'utf8')) : {};
const { numPassedTests = 0, numFailedTests = 0, numRuntimeErrorTestSuites = 0 } = jest;
const failedTests = Math.max(numFailedTests + numRuntimeErrorTestSuites, testStatus === '0' ? 0 : 1);
const failed = failedTests + Number(failedChecks);

process.stdout.write(`${numPassedTests} passed, ${failed} failed\n`);
process.exitCode = failed === 0 ? 0 : 1;
