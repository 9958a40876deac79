import { Consumers } from "./consumers.js";
import { Message, StoredMessage, type WireMessage } from "./message.js";
import {
  ACK,
  type HandOffMessage,
  handOff,
  itemError,
  type NackOptions,
  RELEASE,
  reject,
  retry,
  type SettleAnswer,
  type Settlement,
} from "./outcome.js";
import { type ConsumeOptions, consume, type Handler } from "./pool.js";
import { PriorityQueue, type PriorityQueueDetails } from "./priority.js";
import { type BatchResult, type MessageOptions, type NewMessage, Producer } from "./produce.js";
import { Scheduled } from "./scheduled.js";
import { Topics } from "./topics.js";
import { type CallOptions, type ConnectOptions, Transport } from "./transport.js";
import { duration, MAX_ITEMS, milliseconds, type Payload, type Query, topicPath } from "./wire.js";

export interface ReceiveOptions extends CallOptions {
  consumer?: string;
  /** The most messages; 1 by default. */
  max?: number;
  /** How long to wait if there is none; not at all by default. */
  waitMs?: number;
  /** In place of the consumer's visibility timeout. */
  leaseMs?: number;
  partition?: number;
  /** On an ordered topic, the longest run of one key; 1 by default. */
  maxPerKey?: number;
}

export interface ReplayOptions extends CallOptions {
  /** By default, the first that is held. */
  offset?: number;
  /** A Unix time, in place of an offset. */
  sinceMs?: number;
}

/** What names a lease. Any `Message` is one. */
export type Receipt = Pick<Message, "topic" | "receiptHandle">;

/** Makes a client. It opens connections as it needs them, and needs no closing. */
export function connect(options: ConnectOptions = {}): Client {
  return new Client(options);
}

export class Client {
  readonly topics: Topics;
  readonly consumers: Consumers;
  readonly scheduled: Scheduled;
  readonly #transport: Transport;
  readonly #producer: Producer;

  constructor(options: ConnectOptions) {
    this.#transport = new Transport(options);
    this.#producer = new Producer(this.#transport, options.autoIds ?? true);
    this.topics = new Topics(this.#transport);
    this.consumers = new Consumers(this.#transport);
    this.scheduled = new Scheduled(this.#transport);
  }

  /** Resolves once the message is synced. `duplicate` says that its `id` had been seen. */
  async produce(
    topic: string,
    payload: Payload,
    options: MessageOptions & CallOptions = {},
  ): Promise<{ duplicate: boolean }> {
    return { duplicate: await this.#producer.produce(topic, { ...options, payload }, options) };
  }

  /** Stores up to 1,000 messages with one request, of up to 16 MiB. */
  produceBatch(
    topic: string,
    messages: readonly NewMessage[],
    options: CallOptions = {},
  ): Promise<BatchResult> {
    return this.#producer.produceBatch(topic, messages, options);
  }

  /**
   * Runs a pool of handlers until `options.signal` is aborted, and resolves once it has drained.
   * It rejects for a lasting fault, such as a missing topic or right.
   */
  consume(topic: string, handler: Handler, options: ConsumeOptions = {}): Promise<void> {
    return consume(this.#transport, topic, handler, options);
  }

  /** Leases messages, which the caller must settle. */
  async receive(topic: string, options: ReceiveOptions = {}): Promise<Message[]> {
    const { body } = await this.#transport.call({
      method: "GET",
      path: `${topicPath(topic)}/consume`,
      query: {
        consumer: options.consumer,
        max: options.max ?? 1,
        wait: duration("waitMs", options.waitMs),
        lease: duration("leaseMs", options.leaseMs),
        partition: options.partition,
        max_per_key: options.maxPerKey,
        encoding: "base64",
      },
      waitMs: options.waitMs,
      signal: options.signal,
      effect: "harmless",
    });
    const messages = (body as { messages: WireMessage[] } | undefined)?.messages ?? [];
    return messages.map((wire) => new Message(wire));
  }

  /** The message is done. Like those that follow, this fails with `lease_gone` if it is too late. */
  async ack(receipt: Receipt, options: CallOptions = {}): Promise<void> {
    await this.#settle(receipt, ACK.settlement, options);
  }

  /** The message comes again, unless it has had all its deliveries. */
  async nack(receipt: Receipt, options: NackOptions & CallOptions = {}): Promise<void> {
    await this.#settle(receipt, retry(options).settlement, options);
  }

  /** Starts the lease again, for `leaseMs` or the consumer's visibility timeout. */
  async extend(receipt: Receipt, options: { leaseMs?: number } & CallOptions = {}): Promise<void> {
    const lease_ms = milliseconds("leaseMs", options.leaseMs);
    await this.#settle(receipt, { action: "extend", lease_ms }, options);
  }

  /** Gives the message back at once, without counting this delivery. */
  async release(receipt: Receipt, options: CallOptions = {}): Promise<void> {
    await this.#settle(receipt, RELEASE.settlement, options);
  }

  /** Makes the message a dead letter at once. */
  async reject(receipt: Receipt, options: { reason?: string } & CallOptions = {}): Promise<void> {
    await this.#settle(receipt, reject(options.reason).settlement, options);
  }

  /** Acks the message and produces these, in one write. */
  async handOff(
    receipt: Receipt,
    messages: readonly HandOffMessage[],
    options: CallOptions = {},
  ): Promise<void> {
    await this.#settle(receipt, handOff(...messages).settlement, options);
  }

  /** Reads a partition to its end, acked messages too, without leasing. */
  async *replay(
    topic: string,
    partition: number,
    { offset, sinceMs, signal }: ReplayOptions = {},
  ): AsyncGenerator<StoredMessage> {
    let from: Query = { offset, since_ms: milliseconds("sinceMs", sinceMs) };
    for (;;) {
      const { body } = await this.#transport.call({
        method: "GET",
        path: `${topicPath(topic)}/messages`,
        query: { ...from, partition, max: MAX_ITEMS, encoding: "base64" },
        signal,
        effect: "harmless",
      });
      const page = body as { messages: WireMessage[]; next_offset: number };
      if (page.messages.length === 0 && page.next_offset === from.offset) return;
      for (const wire of page.messages) yield new StoredMessage(wire);
      from = { offset: page.next_offset };
    }
  }

  priorityQueue(name: string): PriorityQueue {
    return new PriorityQueue(this.#transport, name);
  }

  /** The priority queues that the user can use, by name. */
  priorityQueues(
    options: { prefix?: string } & CallOptions = {},
  ): AsyncGenerator<PriorityQueueDetails> {
    const { prefix, signal } = options;
    return this.#transport.pages("queues", { path: "/v1/priority", query: { prefix }, signal });
  }

  #settle(receipt: Receipt, settlement: Settlement, { signal }: CallOptions) {
    const isExtend = settlement.action === "extend";
    return this.#transport.call({
      method: "POST",
      path: `${topicPath(receipt.topic)}/settle`,
      body: { settle: [{ receipt_handle: receipt.receiptHandle, ...settlement }] },
      signal,
      effect: isExtend ? "harmless" : "idempotent",
      // The lease may have lapsed instead, and then a hand-off's messages were not produced.
      doneIf: settlement.produce ? undefined : "lease_gone",
      errorIn: ({ body }) => itemError(body as SettleAnswer, 0),
    });
  }
}
