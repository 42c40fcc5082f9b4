import { readFileSync } from 'node:fs';
import type { Plugin } from 'esbuild';

// Parts of the client libraries that no function reaches, and that would be half of each bundle and of the
// time to load it. An ES module that comes to import more from one of these fails the build.
const REPLACEMENTS: readonly (readonly [RegExp, string])[] = [
  // KubeConfig takes two helpers from an index that brings every generated API class.
  [
    /@kubernetes.client-node.dist.gen.index\.js$/,
    `export { createConfiguration } from './configuration.js'; export { ServerConfiguration } from './servers.js';`,
  ],
  // Only those classes send requests with undici.
  [/node_modules.undici.index\.js$/, 'export let Agent, ProxyAgent, fetch;'],
  // Google's clients call through protos.json. Firestore uses these static classes for bundles and pipelines.
  [/@google-cloud.firestore-api.build.protos.protos\.js$/, 'exports.google = { firestore: { v1: {} } };'],
  [/google-gax.build.protos.(iam_service|locations)\.js$/, ''],
];

export const withoutUnusedModules: Plugin = {
  name: 'without-unused-modules',
  setup(plugin) {
    for (const [filter, contents] of REPLACEMENTS) plugin.onLoad({ filter }, () => ({ contents }));
    plugin.onLoad({ filter: /@google-cloud.firestore-api.build.protos.protos\.json$/ }, ({ path }) => ({
      contents: withoutOtherApis(readFileSync(path, 'utf8')),
      loader: 'json',
    }));
  },
};

/** Firestore's client resolves every message in its protos before the first call, those of two other APIs too. */
function withoutOtherApis(protos: string): string {
  return JSON.stringify(
    JSON.parse(protos, (name, value: unknown) =>
      name === 'admin' || name === 'v1beta1' ? undefined : value,
    ),
  );
}
