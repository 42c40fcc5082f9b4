// One line for each controller.
export { auditPolicy } from './audit-policy/declaration.ts';
export { roleCloner } from './role-cloner/declaration.ts';
