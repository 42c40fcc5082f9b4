// What KubeConfig needs from the index of the generated clients, which would take seconds to load in each suite.
export { createConfiguration } from '@kubernetes/client-node/dist/gen/configuration.js';
export { ServerConfiguration } from '@kubernetes/client-node/dist/gen/servers.js';
