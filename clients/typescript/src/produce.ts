import { randomUUID } from "node:crypto";
import type { CallOptions, Request, Transport } from "./transport.js";
import {
  duration,
  encodeAll,
  type Fields,
  keyFields,
  MAX_ITEMS,
  milliseconds,
  type Payload,
  payloadBytes,
  payloadFields,
  type Query,
  topicPath,
} from "./wire.js";

export interface MessageOptions {
  /** Messages with the same key share a partition. */
  key?: string | Uint8Array;
  partition?: number;
  /** A message that is sent again with this id, within the topic's window, is stored once. */
  id?: string;
  /** It is not delivered until this long has passed. */
  delayMs?: number;
  /** The same as a Unix time, in place of a delay. */
  deliverAtMs?: number;
  /** It is not delivered once this long has passed since it fell due. */
  ttlMs?: number;
  headers?: Record<string, string>;
  /** The types of the headers that are not plain text: `Number` or `Binary`. */
  headerTypes?: Record<string, string>;
}

export interface NewMessage extends MessageOptions {
  payload: Payload;
}

export interface BatchResult {
  accepted: number;
  /** The indexes of the messages whose own ids the topic had already seen. */
  duplicates: number[];
}

/** Percent-encoded, a longer key might not fit in a request's head. */
const MAX_KEY_IN_QUERY = 512;

/** A message as a batch or a hand-off holds it. */
export function messageFields(message: NewMessage): Fields {
  return {
    ...payloadFields(message.payload),
    ...keyFields(message.key),
    partition: message.partition,
    id: message.id,
    delay_ms: milliseconds("delayMs", message.delayMs),
    deliver_at_ms: milliseconds("deliverAtMs", message.deliverAtMs),
    ttl_ms: milliseconds("ttlMs", message.ttlMs),
    headers: message.headers,
    header_types: message.headerTypes,
  };
}

/** The options of a message that is the whole body, less its id and headers. */
export function messageQuery(options: MessageOptions): Query {
  return {
    key: options.key,
    partition: options.partition,
    delay: duration("delayMs", options.delayMs),
    deliver_at_ms: milliseconds("deliverAtMs", options.deliverAtMs),
    ttl: duration("ttlMs", options.ttlMs),
  };
}

export class Producer {
  readonly #transport: Transport;
  readonly #autoIds: boolean;

  constructor(transport: Transport, autoIds: boolean) {
    this.#transport = transport;
    this.#autoIds = autoIds;
  }

  /** Resolves to whether the message's own id was a repeat. */
  async produce(topic: string, message: NewMessage, options: CallOptions): Promise<boolean> {
    // HTTP would change the case of a header's name, and trim its value.
    if (message.headers || message.headerTypes || (message.key?.length ?? 0) > MAX_KEY_IN_QUERY) {
      return (await this.produceBatch(topic, [message], options)).duplicates.length > 0;
    }
    const body = payloadBytes(message.payload);
    const query = messageQuery(message);
    const path = `${topicPath(topic)}/produce`;
    const { headers } = await this.#send(path, [message], options, ([id]) => ({
      query: { ...query, id },
      body,
    }));
    return message.id !== undefined && headers.get("x-dray-duplicate") === "true";
  }

  async produceBatch(
    topic: string,
    messages: readonly NewMessage[],
    options: CallOptions,
  ): Promise<BatchResult> {
    if (messages.length === 0) return { accepted: 0, duplicates: [] };
    const fields = encodeAll(messages, MAX_ITEMS, messageFields);
    const path = `${topicPath(topic)}/produce/batch`;
    const answer = await this.#send(path, messages, options, (ids) => ({
      body: { messages: fields.map((each, index) => Object.assign(each, { id: ids[index] })) },
    }));
    const { accepted, duplicates = [] } = answer.body as BatchResult;
    // An automatic id can repeat only an earlier try of this same call.
    return { accepted, duplicates: duplicates.filter((i) => messages[i]?.id !== undefined) };
  }

  #send(
    path: string,
    messages: readonly NewMessage[],
    { signal }: CallOptions,
    withIds: (ids: (string | undefined)[]) => Partial<Request>,
  ) {
    const drawIds = () => messages.map(({ id }) => id ?? (this.#autoIds ? randomUUID() : id));
    const ids = drawIds();
    return this.#transport.call({
      method: "POST",
      path,
      signal,
      ...withIds(ids),
      effect: ids.includes(undefined) ? "once" : "idempotent",
      // An id places a message that has no key, so a new one may lead to an owner that is up.
      reroute: () => withIds(drawIds()),
    });
  }
}
