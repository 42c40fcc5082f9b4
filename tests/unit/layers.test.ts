import { expect, test } from '@jest/globals';
import { projectRoot } from '../../deploy/catalog.ts';
import { run } from '../support/cli.ts';

const CASES = [
  ['schemas/a.ts', '../shared/support/text.ts', false],
  ['shared/a/b.ts', '../../schemas/common.ts', true],
  ['shared/a/b.ts', '../../functions/index.ts', false],
  ['functions/a/b.ts', '../../shared/controller/demo.ts', true],
  ['functions/a/b.ts', './demo.ts', false],
  ['functions/a/b.ts', '../role-cloner/decide.ts', false],
  ['functions/a/b.ts', '../index.ts', false],
  ['functions/a/b.ts', '../../deploy/catalog.ts', false],
  ['functions/a/b/c.ts', '../d.ts', true],
  ['functions/a/b/c.ts', '../../role-cloner/decide.ts', false],
  ['functions/relay/b.ts', '../index.ts', true],
  ['functions/relay/b.ts', '../role-cloner/reconciler.ts', false],
  ['functions/index.ts', './a/reconciler.ts', false],
  ['deploy/a.ts', '../functions/index.ts', true],
  ['deploy/a.ts', '../tests/support/log.ts', false],
];

// In its own process: loading ESLint and TypeScript inside Jest is slow.
const SCRIPT = `
  import { ESLint, Linter } from 'eslint';
  const eslint = new ESLint();
  const verdicts = [];
  for (const [file, path] of ${JSON.stringify(CASES)}) {
    const rule = (await eslint.calculateConfigForFile(file)).rules['no-restricted-imports'];
    const problems = new Linter().verify('import "' + path + '";', { rules: { 'no-restricted-imports': rule } });
    verdicts.push([file, path, problems.length === 0]);
  }
  console.log(JSON.stringify(verdicts));`;

test('ESLint keeps each folder to the imports that it may have', async () => {
  const { stdout } = await run(process.execPath, ['--input-type=module', '--eval', SCRIPT], {
    cwd: projectRoot,
  });
  expect(JSON.parse(stdout)).toEqual(CASES);
});
