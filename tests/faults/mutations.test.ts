// Shows that the fault suites can fail: each safeguard is taken out of a copy, and they must notice.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { run } from '../support/cli.ts';
import { cloneInto } from '../support/clone.ts';
import { scratchFolder } from '../support/scratch.ts';
import { IS_THOROUGH } from './depth.ts';

const MUTATIONS = [
  {
    safeguard: 'the guard on a write',
    file: 'shared/writes/writer.ts',
    edit: ['return { uid, resourceVersion };', 'return { uid };'],
    caughtBy: ['faults/controllers', 'audit-policy rival write'],
  },
  {
    safeguard: 'the dirty flag',
    file: 'shared/progress/rules.ts',
    edit: ['{ ...progress, dirty: true, dueAt }', '{ ...progress, dueAt }'],
    caughtBy: ['faults/schedules', 'schedule \\d\\d? '],
  },
  {
    safeguard: 'the handover of a holder that outlived its lease',
    file: 'shared/reconcile/loop.ts',
    edit: ['if (isLost) await', 'if (false) await'],
    caughtBy: ['faults/schedules', 'schedule \\d\\d? '],
  },
  {
    safeguard: 'the finalizer before any cloud resource',
    file: 'functions/audit-logs-source/provision.ts',
    edit: [
      'const held = await saveFinalizers(',
      'await runSteps(ensureResources(context, observed, admission));\n  const held = await saveFinalizers(',
    ],
    caughtBy: ['faults/controllers', 'audit-logs-source nothing is left'],
  },
];

(IS_THOROUGH ? test : test.skip).each(MUTATIONS)(
  'removing $safeguard is caught',
  async ({ file, edit, caughtBy: [suite, name] }) => {
    const cwd = scratchFolder('mutant');
    await cloneInto(cwd);
    const source = readFileSync(join(cwd, file), 'utf8');
    expect(source).toContain(edit[0]);
    writeFileSync(join(cwd, file), source.replace(...edit));

    const { stdout } = await run(
      'npm',
      ['test', '--silent', '--', suite, '--testNamePattern', name, '--json'],
      { cwd },
    );
    const failures = JSON.parse(stdout).testResults[0].assertionResults.flatMap(
      ({ failureMessages }) => failureMessages,
    );
    expect(failures).toContainEqual(expect.stringContaining('toEqual'));
  },
);
