import { randomUUID } from "node:crypto";
import { DrayError } from "./errors.js";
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

/** A message as a batch or a hand-off holds it. It shares nothing that the caller could change. */
export function messageFields(message: NewMessage): Fields {
  return {
    ...payloadFields(message.payload),
    ...keyFields(message.key),
    partition: message.partition,
    id: message.id,
    delay_ms: milliseconds("delayMs", message.delayMs),
    deliver_at_ms: milliseconds("deliverAtMs", message.deliverAtMs),
    ttl_ms: milliseconds("ttlMs", message.ttlMs),
    headers: message.headers && { ...message.headers },
    header_types: message.headerTypes && { ...message.headerTypes },
  };
}

/** The options of a message that is the whole body, less its id and headers. */
export function messageQuery(options: MessageOptions): Query {
  return {
    key: options.key instanceof Uint8Array ? Uint8Array.from(options.key) : options.key,
    partition: options.partition,
    delay: duration("delayMs", options.delayMs),
    deliver_at_ms: milliseconds("deliverAtMs", options.deliverAtMs),
    ttl: duration("ttlMs", options.ttlMs),
  };
}

/** What, besides its key, decides a message's partition. */
type Place = Pick<MessageOptions, "id" | "partition">;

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
    // A copy, since the caller may fill its buffer again before the last try.
    const body = Buffer.from(payloadBytes(message.payload));
    const query = messageQuery(message);
    const { headers } = await this.#send(topic, "/produce", [message], options, ([place]) => ({
      query: { ...query, ...place },
      body,
    }));
    return Boolean(message.id) && headers.get("x-dray-duplicate") === "true";
  }

  async produceBatch(
    topic: string,
    messages: readonly NewMessage[],
    options: CallOptions,
  ): Promise<BatchResult> {
    if (messages.length === 0) return { accepted: 0, duplicates: [] };
    const fields = encodeAll(messages, MAX_ITEMS, messageFields);
    const answer = await this.#send(topic, "/produce/batch", messages, options, (places) => ({
      body: { messages: fields.map((each, index) => ({ ...each, ...places[index] })) },
    }));
    const { accepted, duplicates = [] } = answer.body as BatchResult;
    // An automatic id can repeat only an earlier try of this same call.
    return { accepted, duplicates: duplicates.filter((i) => fields[i]?.id) };
  }

  #send(
    topic: string,
    route: string,
    messages: readonly NewMessage[],
    { signal }: CallOptions,
    placed: (places: Place[]) => Partial<Request>,
  ) {
    const places: Place[] = [];
    // Those that nothing but an automatic id ties to a partition.
    const movable: Place[] = [];
    for (const { id, key, partition } of messages) {
      const place = { id: id ?? (this.#autoIds ? randomUUID() : undefined), partition };
      places.push(place);
      if (place.id && !id && !key?.length && typeof partition !== "number") movable.push(place);
    }
    const reroute = async () => {
      const partition = await this.#livePartition(topic, signal);
      for (const place of movable) Object.assign(place, { id: randomUUID(), partition });
      return placed(places);
    };
    return this.#transport.call({
      method: "POST",
      path: topicPath(topic) + route,
      signal,
      ...placed(places),
      effect: places.every((place) => place.id) ? "idempotent" : "once",
      reroute: movable.length > 0 ? reroute : undefined,
    });
  }

  /** Draws one whose owner is up. If it learns of none, new ids must find one by chance. */
  async #livePartition(topic: string, signal?: AbortSignal): Promise<number | undefined> {
    const request = { method: "GET", path: topicPath(topic), signal } as const;
    const answer = await this.#transport.attempt(request, []);
    if (answer instanceof DrayError) return undefined;
    const described = answer.body as { partition_stats?: { index: number; status: string }[] };
    const live = described?.partition_stats?.filter(({ status }) => status === "ok") ?? [];
    return live[Math.floor(Math.random() * live.length)]?.index;
  }
}
