import { type CelFunc, celFunc, celMethod, CelScalar, objectType } from '@bufbuild/cel';
import { create, createFileRegistry, type DescMessage, type Message } from '@bufbuild/protobuf';
import {
  FieldDescriptorProto_Label,
  FieldDescriptorProto_Type,
  FileDescriptorProtoSchema,
} from '@bufbuild/protobuf/wkt';
import { parseServiceAccount } from '../kubernetes-names.ts';

// Messages and not maps: `has(cr.groups)` is false for an empty list, and no other field can be looked up.

/** What a rule knows as `cr`. */
export interface RequestFacts {
  readonly name: string;
  readonly namespace: string;
  readonly username: string;
  readonly groups: readonly string[];
}

export const REQUEST_FIELDS = {
  name: 'string',
  namespace: 'string',
  username: 'string',
  groups: 'list<string>',
} as const satisfies Record<keyof RequestFacts, string>;

const MESSAGES = { Request: REQUEST_FIELDS, ServiceAccount: { namespace: 'string', name: 'string' } };

const { OPTIONAL, REPEATED } = FieldDescriptorProto_Label;

export const registry = createFileRegistry(
  create(FileDescriptorProtoSchema, {
    name: 'approver.proto',
    package: 'approver',
    syntax: 'proto3',
    messageType: Object.entries(MESSAGES).map(([message, fields]) => ({
      name: message,
      field: Object.entries(fields).map(([name, type], index) => ({
        name,
        jsonName: name,
        number: index + 1,
        type: FieldDescriptorProto_Type.STRING,
        label: type === 'string' ? OPTIONAL : REPEATED,
      })),
    })),
  }),
  () => undefined,
);

const schemaOf = (name: keyof typeof MESSAGES): DescMessage =>
  registry.getMessage(`approver.${name}`) as DescMessage;

export function requestObject({ groups, ...facts }: RequestFacts): Message {
  return create(schemaOf('Request'), { ...facts, groups: [...groups] });
}

const { BOOL, STRING } = CelScalar;
const SERVICE_ACCOUNT = objectType(schemaOf('ServiceAccount'));

export const SERVICE_ACCOUNT_FUNCTIONS: readonly CelFunc[] = [
  celFunc('isServiceAccount', [STRING], BOOL, (username) => parseServiceAccount(username) !== undefined),
  celFunc('serviceAccount', [STRING], SERVICE_ACCOUNT, (username) => {
    const account = parseServiceAccount(username);
    if (!account) throw new Error('the name is not that of a service account');
    return create(schemaOf('ServiceAccount'), account);
  }),
  ...Object.entries({ getNamespace: 'namespace', getName: 'name' }).map(([getter, field]) =>
    celMethod(getter, SERVICE_ACCOUNT, [], STRING, function () {
      return Reflect.get(this.message, field) as string;
    }),
  ),
];
