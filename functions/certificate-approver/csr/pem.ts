import { refuse } from './refusal.ts';

const MAX_PEM_BYTES = 36_500;

const DASHES = '-----';
const BLOCK = /^-----BEGIN ((?:[^-\r\n]|-(?!-))*)-----[ \t]*\r?\n([^-]*\n)-----END \1-----[ \t]*(?:\r?\n|$)/;

/**
 * The DER inside a request's `spec.request`. An issuer's PEM reader passes over a damaged block and takes the
 * next, so anything but a flawless first block is refused: both must read the same CSR.
 */
export function decodeRequest(request: string): Buffer {
  const pem = decodeBase64(request.replace(/[\r\n]/g, ''), 'the request');
  if (pem.length > MAX_PEM_BYTES)
    refuse(`the request has ${pem.length} bytes; the limit is ${MAX_PEM_BYTES}`);

  const text = pem.toString('latin1');
  const start = text.indexOf(DASHES);
  if (start === -1) refuse('the request holds no PEM block');
  const startsLine = start === 0 || text[start - 1] === '\n';
  const body = startsLine ? BLOCK.exec(text.slice(start))?.[2] : undefined;
  if (body === undefined) refuse('the first PEM block is malformed');
  return decodeBase64(body.replace(/[ \t\r\n]/g, ''), 'the first PEM block');
}

// Node's decoder skips what it does not know.
function decodeBase64(text: string, what: string): Buffer {
  if (text.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(text)) refuse(`${what} is not valid base64`);
  return Buffer.from(text, 'base64');
}
