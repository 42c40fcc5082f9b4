import { once } from 'node:events';
import { createServer } from 'node:http';

/** An HTTP server on a free loopback port. */
export async function serveLoopback(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const host = `127.0.0.1:${server.address().port}`;
  return {
    server,
    host,
    url: `http://${host}`,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
