import { generateKeyPairSync, sign } from 'node:crypto';
import { ObjectIdentifier } from 'asn1js';

// Builds CSRs byte by byte, so that a test can make ones that no tool would.

export function der(tag, ...parts) {
  const content = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const { length } = content;
  const header =
    length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([tag, ...header]), content]);
}

export const sequence = (...parts) => der(0x30, ...parts);
export const set = (...parts) => der(0x31, ...parts);
export const oid = (value) => Buffer.from(new ObjectIdentifier({ value }).toBER());
export const utf8 = (text) => der(0x0c, text);

export const OID = { CN: '2.5.4.3', serial: '2.5.4.5', O: '2.5.4.10', DC: '0.9.2342.19200300.100.1.25' };

export const attribute = (type, value) =>
  sequence(oid(type), typeof value === 'string' ? utf8(value) : value);

export const dns = (name) => der(0x82, name);
export const email = (address) => der(0x81, address);
export const uri = (text) => der(0x86, text);
export const ip = (hex) => der(0x87, Buffer.from(hex, 'hex'));
export const otherName = (type, value) => der(0xa0, oid(type), der(0xa0, value));

export const extension = (type, value) => sequence(oid(type), der(0x04, value));
export const altNames = (...names) => extension('2.5.29.17', sequence(...names));
export const keyUsage = (...octets) => extension('2.5.29.15', der(0x03, [0, ...octets]));
export const extendedUsage = (...types) => extension('2.5.29.37', sequence(...types.map(oid)));
export const basicConstraints = (...fields) => extension('2.5.29.19', sequence(...fields));
export const TRUE = der(0x01, [0xff]);

export const extensionRequest = (...values) => sequence(oid('1.2.840.113549.1.9.14'), set(...values));

const ED25519 = { ...generateKeyPairSync('ed25519'), hash: null, algorithm: sequence(oid('1.3.101.112')) };

/** `subject` holds `[type, value]` pairs or whole RDNs, and `names` holds subjectAltName entries. */
export function csrDer({ subject = [], names = [], extensions = [], attributes, signer = ED25519 } = {}) {
  const all = [...(names.length > 0 ? [altNames(...names)] : []), ...extensions];
  const signed = sequence(
    der(0x02, [0]),
    sequence(...subject.map((rdn) => (Array.isArray(rdn) ? set(attribute(...rdn)) : rdn))),
    signer.publicKey.export({ type: 'spki', format: 'der' }),
    der(0xa0, ...(attributes ?? [extensionRequest(sequence(...all))])),
  );
  return sequence(signed, signer.algorithm, der(0x03, [0], sign(signer.hash, signed, signer.privateKey)));
}

export function pem(bytes, label = 'CERTIFICATE REQUEST') {
  return `-----BEGIN ${label}-----\n${bytes.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END ${label}-----\n`;
}

export const base64 = (text) => Buffer.from(text).toString('base64');

/** A value for `spec.request`. */
export const csr = (content) => base64(pem(csrDer(content)));
