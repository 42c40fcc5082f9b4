import { build, type Plugin } from 'esbuild';
import { RELAY } from '../../shared/runtime/names.ts';
import { projectRoot } from '../catalog.ts';

/** Cloud Functions starts the framework itself, and a function must register with that very copy. */
export const FRAMEWORK = '@google-cloud/functions-framework';

export interface Bundle {
  readonly code: Uint8Array;
  /** The files that went into it, relative to the project. */
  readonly inputs: readonly string[];
}

/**
 * KubeConfig takes two helpers from an index that also brings every generated API class, half of the
 * files that the bundler would read. If a later release takes more from there, the build fails.
 */
const withoutGeneratedClients: Plugin = {
  name: 'without-generated-clients',
  setup(plugin) {
    plugin.onLoad({ filter: /@kubernetes.client-node.dist.gen.index\.js$/ }, () => ({
      contents: `export { createConfiguration } from './configuration.js';
        export { ServerConfiguration } from './servers.js';`,
    }));
  },
};

export async function bundle(functionName: string): Promise<Bundle> {
  const { outputFiles, metafile } = await build({
    stdin: { contents: entryOf(functionName), resolveDir: projectRoot, sourcefile: 'entry.js' },
    absWorkingDir: projectRoot,
    bundle: true,
    platform: 'node',
    target: 'node22',
    format: 'cjs',
    external: [FRAMEWORK],
    plugins: [withoutGeneratedClients],
    // Names and line breaks stay, so that a stack trace still says something.
    minifySyntax: true,
    minifyWhitespace: true,
    lineLimit: 200,
    legalComments: 'eof',
    write: false,
    metafile: true,
    logLevel: 'silent',
  });
  return {
    code: Buffer.concat(outputFiles.map(({ contents }) => contents)),
    inputs: Object.keys(metafile.inputs),
  };
}

// A controller's entry does not go through the list, so that no other controller ends up in its archive.
function entryOf(name: string): string {
  if (name === RELAY) return `import './functions/relay/main.ts';`;
  return `
    import * as declarations from './functions/${name}/declaration.ts';
    import { reconcile } from './functions/${name}/reconciler.ts';
    import { serveController } from './shared/reconcile/serve-controller.ts';
    serveController(Object.values(declarations).find((it) => it.name === '${name}' && it.watches), reconcile);`;
}
