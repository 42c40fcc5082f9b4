// Runs a script on the Node that the launcher picks.
import process from 'node:process';
import { launch } from '../deploy/launcher/launch.mjs';

await launch(process.argv.slice(2));
