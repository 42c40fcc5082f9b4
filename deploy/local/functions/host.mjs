// Serves the unpacked archive in the working directory under the Functions Framework.
// The framework's own command listens on every interface, and a local run must stay on loopback.
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { getTestServer } from '@google-cloud/functions-framework/testing';

const { FUNCTION_TARGET = '', PORT } = process.env;

createRequire(import.meta.url)(resolve('index.js'));
getTestServer(FUNCTION_TARGET).listen(Number(PORT), '127.0.0.1', () => process.send?.('listening'));
