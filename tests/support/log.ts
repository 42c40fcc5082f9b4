import { Writable } from 'node:stream';
import { Logger } from '../../shared/logging/logger.ts';

/** A real logger whose entries are kept, parsed, in `entries`. */
export function capturedLog(level = 'DEBUG') {
  const entries = [];
  const output = new Writable({
    write(line, _encoding, done) {
      entries.push(JSON.parse(line));
      done();
    },
  });
  const service = { service: 'tested', version: 'tested-00001' };
  return { entries, log: new Logger({ project: 'demo', level, service, output }) };
}
