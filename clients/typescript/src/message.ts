// Messages as they come from the broker.
import { bytesOf } from "./wire.js";

/** A message in an answer that was asked for with `encoding=base64`. */
export interface WireMessage {
  topic: string;
  partition: number;
  offset: number;
  payload: string;
  key?: string;
  key_encoding?: "base64";
  id?: string;
  id_encoding?: "base64";
  headers?: Record<string, string>;
  header_types?: Record<string, string>;
  timestamp_ms: number;
  deliver_at_ms: number;
  receipt_handle: string;
  deliveries: number;
}

/** A payload, and ways to read it. */
export class Content {
  /** The exact bytes that were sent. */
  readonly payload: Uint8Array;

  constructor(base64: string) {
    this.payload = Buffer.from(base64, "base64");
  }

  /** The payload as UTF-8, with U+FFFD for any bytes that are not. */
  text(): string {
    return bytesOf(this.payload).toString();
  }

  /** The payload, parsed. Nothing checks that it is a `T`. */
  json<T = unknown>(): T {
    return JSON.parse(this.text());
  }
}

class TopicMessage extends Content {
  readonly topic: string;
  readonly partition: number;
  /** The key as UTF-8, if there is one. */
  readonly key: string | undefined;
  /** The key's exact bytes. */
  readonly keyBytes: Uint8Array | undefined;
  readonly id: string | undefined;
  readonly headers: Record<string, string>;
  /** The types of the headers that are not plain text. */
  readonly headerTypes: Record<string, string>;

  constructor(wire: WireMessage) {
    super(wire.payload);
    const key = wire.key === undefined ? undefined : Buffer.from(wire.key, wire.key_encoding);
    this.topic = wire.topic;
    this.partition = wire.partition;
    this.key = key?.toString();
    this.keyBytes = key;
    this.id = wire.id && wire.id_encoding ? Buffer.from(wire.id, "base64").toString() : wire.id;
    this.headers = wire.headers ?? {};
    this.headerTypes = wire.header_types ?? {};
  }
}

/** A message that is not yet due. */
export class ScheduledMessage extends TopicMessage {
  readonly deliverAtMs: number;

  constructor(wire: WireMessage) {
    super(wire);
    this.deliverAtMs = wire.deliver_at_ms;
  }
}

/** A message in a topic. */
export class StoredMessage extends TopicMessage {
  readonly offset: number;
  /** When it was stored, in Unix milliseconds. */
  readonly timestampMs: number;

  constructor(wire: WireMessage) {
    super(wire);
    this.offset = wire.offset;
    this.timestampMs = wire.timestamp_ms;
  }
}

/** A message that is out on a lease. */
export class Message extends StoredMessage {
  readonly receiptHandle: string;
  /** 1 the first time. */
  readonly deliveries: number;

  constructor(wire: WireMessage) {
    super(wire);
    this.receiptHandle = wire.receipt_handle;
    this.deliveries = wire.deliveries;
  }
}
