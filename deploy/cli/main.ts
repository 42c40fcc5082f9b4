import { Command } from 'commander';
import { ExpectedError } from '../../shared/support/errors.ts';
import { SetupError } from '../launcher/programs.mjs';
import { DEFAULT_NAMESPACE } from '../manifests/rbac.ts';
import type { DevOptions } from './dev.ts';
import type { ManifestsOptions } from './manifests.ts';

const example = (command: string): string => `\nExample:\n  ${command}`;

// Each command loads its own module, so that a quick one does not wait for the client libraries.
const program = new Command('loopless')
  .description('Kubernetes controllers that run as stateless Cloud Functions')
  .showHelpAfterError('(add --help for usage)');

program
  .command('dev')
  .description('run the whole system on loopback until interrupted')
  .option('--config <file>', 'clusters and controllers (default: an embedded cluster with examples)')
  .option('--dir <dir>', 'where logs, kubeconfigs and endpoints.json go', '.loopless')
  .option('--once', 'exit when everything has converged, with status 0 only if it did')
  .addHelpText('after', example('loopless dev --config loopless.yaml'))
  .action(async (options: DevOptions) => (await import('./dev.ts')).dev(options));

program
  .command('build')
  .description('write an archive for each function, and functions.json that describes them')
  .option('--out <dir>', 'where they go', 'dist')
  .addHelpText('after', example('loopless build --out dist'))
  .action(async (options: { out: string }) => (await import('./build.ts')).build(options));

program
  .command('manifests')
  .description("print the service accounts and RBAC rules that a cluster's functions need")
  .option('--config <file>', 'clusters and controllers (default: every controller)')
  .option('--cluster <name>', 'which cluster, if they do not all need the same')
  .option('--namespace <name>', 'where the service accounts live', DEFAULT_NAMESPACE)
  .addHelpText(
    'after',
    example('loopless manifests --config loopless.yaml --cluster prod | kubectl apply -f -'),
  )
  .action(async (options: ManifestsOptions) => (await import('./manifests.ts')).manifests(options));

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof ExpectedError || error instanceof SetupError)) throw error;
  process.stderr.write(`loopless: ${error.message}\n`);
  process.exitCode = 1;
}
// An interrupted start leaves work pending that nobody waits for.
process.stdout.write('', () => process.exit());
