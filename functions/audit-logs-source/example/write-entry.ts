import { endpointOptions } from '../cloud/clients.ts';
import { AUDIT_LOG_TYPE } from '../names.ts';
import { auditLogCodec } from './audit-log.ts';

/** An Admin Activity entry, in the form that `writeLogEntries` takes. */
export function auditEntry(project: string, auditLog: object): object {
  return {
    logName: `projects/${project}/logs/cloudaudit.googleapis.com%2Factivity`,
    resource: { type: 'audited_resource' },
    protoPayload: { type_url: AUDIT_LOG_TYPE, value: auditLogCodec().serialize(auditLog) },
  };
}

/** Plays the part of a Google service that is called, against the local Logging API at `address`. */
export async function writeAuditEntry(address: string, project: string, auditLog: object): Promise<void> {
  const { v2 } = await import('@google-cloud/logging-api');
  const client = new v2.LoggingServiceV2Client(await endpointOptions(address));
  try {
    await client.writeLogEntries({ entries: [auditEntry(project, auditLog)] });
  } finally {
    await client.close();
  }
}
