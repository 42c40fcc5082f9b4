// One line for each controller.
export { auditLogsSource } from './audit-logs-source/declaration.ts';
export { auditPolicy } from './audit-policy/declaration.ts';
export { certificateApprover } from './certificate-approver/declaration.ts';
export { certificatePolicy } from './certificate-approver/readiness/declaration.ts';
export { roleCloner } from './role-cloner/declaration.ts';
export { shootAcl } from './shoot-acl/declaration.ts';
