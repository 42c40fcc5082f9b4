import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import * as grpc from '@grpc/grpc-js';
import { fromJSON } from '@grpc/proto-loader';

export class StatusError extends Error {
  readonly code: grpc.status;

  constructor(status: keyof typeof grpc.status, message: string) {
    super(message);
    this.code = grpc.status[status];
  }
}

/** Handlers by method name. One for a streamed response returns the list of its messages. */
export type Handlers = Readonly<Record<string, (request: never) => object>>;

export interface StandIn {
  readonly address: string;
  stop(): void;
}

/** Serves the given calls on loopback, from the protos that a client library ships. Others are UNIMPLEMENTED. */
export async function serveGrpc(
  apis: readonly { protosOf: string; services: Readonly<Record<string, Handlers>> }[],
): Promise<StandIn> {
  const server = new grpc.Server({ 'grpc.max_receive_message_length': -1 });
  for (const { protosOf, services } of apis) {
    const definitions = loadProtos(protosOf);
    for (const [name, handlers] of Object.entries(services)) {
      const definition = definitions[name] as grpc.ServiceDefinition;
      const methods = Object.entries(handlers).map(
        ([method, handler]) =>
          [method, (definition[method]?.responseStream ? streaming : unary)(handler)] as const,
      );
      server.addService(definition, Object.fromEntries(methods));
    }
  }
  const port = await promisify(server.bindAsync.bind(server))(
    '127.0.0.1:0',
    grpc.ServerCredentials.createInsecure(),
  );
  return { address: `127.0.0.1:${port}`, stop: () => server.forceShutdown() };
}

function loadProtos(packageName: string): ReturnType<typeof fromJSON> {
  const path = join(dirname(createRequire(import.meta.url).resolve(packageName)), '../protos/protos.json');
  const json = JSON.parse(readFileSync(path, 'utf8')) as Parameters<typeof fromJSON>[0];
  return fromJSON(json, { longs: String, enums: String });
}

function unary(handler: Handlers[string]): grpc.handleUnaryCall<unknown, object> {
  return ({ request }, respond) => {
    try {
      respond(null, handler(request as never));
    } catch (error) {
      respond(error as StatusError);
    }
  };
}

function streaming(handler: Handlers[string]): grpc.handleServerStreamingCall<unknown, object> {
  return (call) => {
    try {
      for (const message of handler(call.request as never) as object[]) call.write(message);
      call.end();
    } catch (error) {
      call.emit('error', error);
    }
  };
}

export interface ProtoTime {
  readonly seconds?: string | number;
  readonly nanos?: number;
}

export const toMicros = ({ seconds = 0, nanos = 0 }: ProtoTime): number =>
  Number(seconds) * 1e6 + Math.floor(nanos / 1000);

export const fromMicros = (micros: number): ProtoTime => ({
  seconds: Math.floor(micros / 1e6),
  nanos: (micros % 1e6) * 1000,
});

/** A stand-in that passed over an option would let a test prove something that is not so. */
export function refuseUnsupported(message: object, supported: readonly string[]): void {
  const other = Object.keys(message).find((name) => !supported.includes(name));
  if (other) throw new StatusError('UNIMPLEMENTED', `the stand-in does not support "${other}"`);
}
