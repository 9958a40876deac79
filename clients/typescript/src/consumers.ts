import { onCode } from "./errors.js";
import type { Counts, DeliverySettings } from "./topics.js";
import type { CallOptions, Transport } from "./transport.js";
import { segment, snakeCased, topicPath } from "./wire.js";

/** Either end of a topic, or a Unix time in milliseconds. */
export type Position = "earliest" | "latest" | number;

/** The settings that can be changed. */
export interface ConsumerSettings extends DeliverySettings {
  /** Only messages whose key matches, as in `orders.*.paid`. */
  filter?: string;
  paused?: boolean;
  /** The consumer is deleted after this long out of use. */
  inactiveMs?: number;
}

export interface NewConsumer extends ConsumerSettings {
  start?: Position;
}

export interface Consumer extends NewConsumer {
  name: string;
  topic: string;
  ephemeral: boolean;
  paused: boolean;
  visibilityTimeoutMs: number;
  createdAtMs: number;
  counts: Counts;
  waitingPolls: number;
  lastPollAtMs?: number;
  stalledBy?: string;
  partial?: boolean;
}

export class Consumers {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Fails with `consumer_exists` if the name is taken. */
  async create(
    topic: string,
    name: string,
    { signal, ...settings }: NewConsumer & CallOptions = {},
  ): Promise<Consumer> {
    const created = await this.#transport.json<Consumer | undefined>({
      method: "POST",
      path: `${topicPath(topic)}/consumers`,
      body: { ...snakeCased(settings), name },
      signal,
      effect: "idempotent",
      doneIf: "consumer_exists",
    });
    return created ?? this.describe(topic, name, { signal });
  }

  /** Creates the consumer unless it exists. One that exists keeps its settings. */
  async ensure(
    topic: string,
    name: string,
    settings: NewConsumer & CallOptions = {},
  ): Promise<Consumer> {
    return this.describe(topic, name, settings)
      .catch(onCode("consumer_not_found", () => this.create(topic, name, settings)))
      .catch(onCode("consumer_exists", () => this.describe(topic, name, settings)));
  }

  async describe(topic: string, name: string, { signal }: CallOptions = {}): Promise<Consumer> {
    const path = consumerPath(topic, name);
    return this.#transport.json({ method: "GET", path, signal, effect: "harmless" });
  }

  /** The topic's consumers, by name. */
  async list(topic: string, { signal }: CallOptions = {}): Promise<Consumer[]> {
    const { consumers } = await this.#transport.json<{ consumers: Consumer[] }>({
      method: "GET",
      path: `${topicPath(topic)}/consumers`,
      signal,
      effect: "harmless",
    });
    return consumers;
  }

  async alter(
    topic: string,
    name: string,
    { signal, ...settings }: ConsumerSettings & CallOptions,
  ): Promise<Consumer> {
    const path = consumerPath(topic, name);
    const body = snakeCased(settings);
    return this.#transport.json({ method: "PATCH", path, body, signal, effect: "idempotent" });
  }

  /** Moves the consumer back or forward, and ends its leases. */
  async seek(
    topic: string,
    name: string,
    start: Position,
    { signal }: CallOptions = {},
  ): Promise<void> {
    const path = `${consumerPath(topic, name)}/seek`;
    const body = snakeCased({ start });
    // A repeat could pass over newer messages.
    const effect = start === "latest" ? "once" : "idempotent";
    await this.#transport.call({ method: "POST", path, body, signal, effect });
  }

  async delete(topic: string, name: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#transport.call({
      method: "DELETE",
      path: consumerPath(topic, name),
      signal,
      effect: "idempotent",
      doneIf: "consumer_not_found",
    });
  }
}

export function consumerPath(topic: string, name: string): string {
  return `${topicPath(topic)}/consumers/${segment(name)}`;
}
