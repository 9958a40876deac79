// How values are written in requests and read from answers.
import { DrayError, invalid } from "./errors.js";

/** Bytes, text that is sent as UTF-8, or a value that is sent as JSON. */
export type Payload = Uint8Array | string | { json: unknown };

export type Query = Record<string, string | number | Uint8Array | undefined>;

/** An object in a request's JSON. */
export type Fields = Record<string, unknown>;

export const MAX_ITEMS = 1000;
export const MAX_BODY_BYTES = 16 * 1024 * 1024;
const MAX_PAYLOAD_BYTES = 1024 * 1024;

/**
 * The bytes of a payload or a key. Bytes that were given are not copied.
 * @internal A `Buffer` in the declarations would make users install Node's types.
 */
export function bytesOf(value: Payload): Buffer {
  if (value instanceof Uint8Array) {
    return Buffer.from(value.buffer, value.byteOffset, value.byteLength);
  }
  const text: string | undefined = typeof value === "string" ? value : JSON.stringify(value?.json);
  if (text === undefined) throw invalid("give a Uint8Array, a string or { json: value }");
  // Encoding would put U+FFFD in its place.
  if (!text.isWellFormed()) throw invalid("text with a lone surrogate cannot be sent as UTF-8");
  return Buffer.from(text);
}

/** @internal */
export function payloadBytes(payload: Payload): Buffer {
  const bytes = bytesOf(payload);
  checkSize("a payload", bytes.length, MAX_PAYLOAD_BYTES);
  return bytes;
}

export function payloadFields(payload: Payload): Fields {
  return { payload: payloadBytes(payload).toString("base64"), payload_encoding: "base64" };
}

/** Encodes each of a request's messages, and gives up as soon as they cannot fit in one. */
export function encodeAll<T>(
  messages: readonly T[],
  limit: number,
  encode: (message: T) => Fields,
): Fields[] {
  checkCount(messages.length, limit);
  let bytes = 0;
  return messages.map((message) => {
    const fields = encode(message);
    bytes += typeof fields.payload === "string" ? fields.payload.length : 0;
    if (bytes <= MAX_BODY_BYTES) return fields;
    throw new DrayError("too_large", "as base64, the payloads are over the 16 MiB of one request");
  });
}

export function keyFields(key: string | Uint8Array | undefined): Fields {
  if (!(key instanceof Uint8Array)) return { key };
  return { key: bytesOf(key).toString("base64"), key_encoding: "base64" };
}

export function checkSize(what: string, bytes: number, limit: number): void {
  if (bytes <= limit) return;
  throw new DrayError("too_large", `${what} has ${bytes} bytes, and the limit is ${limit}`);
}

export function checkCount(count: number, limit: number): void {
  if (count > limit) throw invalid(`one request takes up to ${limit} messages, not ${count}`);
}

/** JSON would turn NaN into null, which the broker takes for a field that was left out. */
function finite(name: string, value: number): number {
  if (Number.isFinite(value)) return value;
  throw invalid(`${name} must be a finite number, not ${value}`);
}

/** The broker takes only whole milliseconds. */
export function milliseconds(name: string, value: number | undefined): number | undefined {
  return value === undefined ? undefined : Math.ceil(finite(name, value));
}

/** For a query, where a duration has a unit. */
export function duration(name: string, value: number | undefined): string | undefined {
  return value === undefined ? undefined : `${milliseconds(name, value)}ms`;
}

/** Gives options the API's names. What is nested is the user's own, and stays as it is. */
export function snakeCased(options: object): Fields {
  const fields: Fields = {};
  for (const [name, value] of Object.entries(options)) {
    const field = name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    if (typeof value !== "number") fields[field] = value;
    else fields[field] = name.endsWith("Ms") ? milliseconds(name, value) : finite(name, value);
  }
  return fields;
}

const USERS_FIELDS = new Set(["schema", "metadata", "typed_payloads"]);

/** Gives an answer JavaScript's names, except within the fields that users fill. */
export function camelCased<T>(value: unknown): T {
  if (Array.isArray(value)) return value.map(camelCased) as T;
  if (typeof value !== "object" || value === null) return value as T;
  const entries = Object.entries(value).map(([field, inner]) => [
    field.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase()),
    USERS_FIELDS.has(field) ? inner : camelCased(inner),
  ]);
  return Object.fromEntries(entries);
}

function percentEncoded(value: string | Uint8Array): string {
  if (typeof value === "string" && value.isWellFormed()) return encodeURIComponent(value);
  return bytesOf(value).toString("hex").replace(/../g, "%$&");
}

/** A name or an id, as one segment of a path. */
export function segment(name: string): string {
  // fetch resolves dots even when they are percent-encoded, and so would reach another route.
  if (typeof name !== "string" || /^\.{0,2}$/.test(name)) {
    throw invalid(`${JSON.stringify(name)} cannot be a name or an id in a path`);
  }
  return percentEncoded(name);
}

export function topicPath(topic: string): string {
  return `/v1/topics/${segment(topic)}`;
}

export function queryString(query: Query = {}): string {
  let text = "";
  for (const [name, value] of Object.entries(query)) {
    if (value === undefined) continue;
    text += `${text ? "&" : "?"}${name}=`;
    text += percentEncoded(typeof value === "number" ? String(value) : value);
  }
  return text;
}
