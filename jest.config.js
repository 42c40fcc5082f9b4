export default {
  // tests/release installs from the npm registry, so it has a command of its own.
  roots: ['unit', 'contract', 'integration', 'faults'].map((folder) => `<rootDir>/tests/${folder}`),
  testMatch: ['**/*.test.ts'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2024', parser: { syntax: 'typescript' } } }] },
  globalSetup: '<rootDir>/tests/support/global-setup.js',
  globalTeardown: '<rootDir>/tests/support/global-teardown.js',
  // Each integration suite runs an API server and three functions of its own.
  maxWorkers: 2,
  testTimeout: 120_000,
};
