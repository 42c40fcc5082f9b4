import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

/** Keeps the files of one layer from importing the paths that match `regex`. */
const layer = (files, regex, message, ignores = []) => ({
  files,
  ignores,
  rules: { 'no-restricted-imports': ['error', { patterns: [{ regex, message }] }] },
});
const outside = (...folders) => `^(\\.\\./)+(${folders.join('|')})/`;

export default defineConfig(
  { ignores: ['dist', '.loopless', 'coverage'] },
  js.configs.recommended,
  {
    files: ['{deploy,functions,schemas,shared}/**/*.{ts,mjs}'],
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      complexity: ['error', 12],
      'max-depth': ['error', 3],
      'max-params': ['error', 4],
      'no-undef': 'off',
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-unnecessary-condition': ['error', { allowConstantLoopConditions: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
    },
  },
  {
    files: ['{deploy,functions,schemas,shared}/**/*.ts'],
    rules: { '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }] },
  },
  { files: ['tests/**/*.ts'], extends: [tseslint.configs.recommended] },

  layer(
    ['schemas/**'],
    outside('shared', 'functions', 'deploy', 'tests'),
    'schemas/ imports no other folder.',
  ),
  layer(['shared/**'], outside('functions', 'deploy', 'tests'), 'shared/ imports only schemas/.'),
  ...[1, 2, 3].map((depth) =>
    layer(
      [`functions/${'*/'.repeat(depth)}*`],
      `^(\\.\\./){${depth}}(?!\\.\\./(shared|schemas)/)|^(?!.*/shared/).*/demo\\.ts$`,
      'A controller imports only its own folder, shared/ and schemas/, and never a demo.',
      ['functions/relay/**'],
    ),
  ),
  layer(
    ['functions/relay/**'],
    '^\\.\\./(?!index\\.ts$|\\.\\./(shared|schemas)/)',
    'The relay imports only the list of declarations, shared/ and schemas/.',
  ),
  layer(['functions/index.ts'], '^(?!.*/declaration\\.ts$)', 'The list holds declarations only.'),
  layer(['deploy/**'], outside('tests'), 'deploy/ does not import tests.'),
);
