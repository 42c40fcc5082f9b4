// For local runs only. Google's client libraries do not ship google/cloud/audit/audit_log.proto.
import { createRequire } from 'node:module';
import { fromJSON, type MessageTypeDefinition } from '@grpc/proto-loader';

type Namespace = Parameters<typeof fromJSON>[0];
type Codec = Pick<MessageTypeDefinition<object, object>, 'serialize' | 'deserialize'>;

const field = (id: number, type = 'string'): { id: number; type: string } => ({ id, type });

/** The main fields of an AuditLog, under their numbers on the wire. */
const MESSAGES = {
  AuditLog: {
    fields: {
      status: field(2, 'Status'),
      authenticationInfo: field(3, 'AuthenticationInfo'),
      requestMetadata: field(4, 'RequestMetadata'),
      serviceName: field(7),
      methodName: field(8),
      authorizationInfo: { ...field(9, 'AuthorizationInfo'), rule: 'repeated' },
      resourceName: field(11),
      request: field(16, 'google.protobuf.Struct'),
      response: field(17, 'google.protobuf.Struct'),
    },
  },
  Status: { fields: { code: field(1, 'int32'), message: field(2) } },
  AuthenticationInfo: { fields: { principalEmail: field(1) } },
  RequestMetadata: { fields: { callerIp: field(1), callerSuppliedUserAgent: field(2) } },
  AuthorizationInfo: { fields: { resource: field(1), permission: field(2), granted: field(3, 'bool') } },
};

let codec: Codec | undefined;

/** Between an AuditLog and the bytes in an entry's `protoPayload`. */
export function auditLogCodec(): Codec {
  codec ??= load();
  return codec;
}

function load(): Codec {
  const shipped = createRequire(import.meta.url)('@google-cloud/logging-api/build/protos/protos.json') as {
    nested: { google: { nested: { protobuf: Namespace } } };
  };
  const google = { nested: { protobuf: shipped.nested.google.nested.protobuf } };
  return fromJSON({ nested: { google, ...MESSAGES } }).AuditLog as Codec;
}
