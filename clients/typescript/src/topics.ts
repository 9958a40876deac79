import { onCode } from "./errors.js";
import type { CallOptions, Transport } from "./transport.js";
import { keyFields, snakeCased, topicPath } from "./wire.js";

/** What a consumer has of its own, and a topic has for its `default` consumer. */
export interface DeliverySettings {
  visibilityTimeoutMs?: number;
  maxInFlightPerPartition?: number;
  backoffMs?: number[];
  maxDeliveries?: number;
  onExhausted?: "dead_letter" | "drop";
  deadLetterTopic?: string;
}

/** The settings that can be changed. */
export interface TopicSettings extends DeliverySettings {
  partitions?: number;
  retentionPolicy?: "age" | "acked";
  retentionMs?: number;
  retentionBytes?: number;
  maxAgeMs?: number;
  maxMessageBytes?: number;
  ttlMs?: number;
  delayMs?: number;
  dedupeWindowMs?: number;
  dedupeByKey?: boolean;
  /** A JSON Schema that every payload must fit. */
  schema?: object | true;
}

export interface NewTopic extends TopicSettings {
  ordered?: boolean;
  deliveryRules?: "dray" | "sqs";
  /** Makes the topic a child, which gets a copy of each of this one's messages. */
  parent?: string;
  fanoutDelayMs?: number;
  from?: "earliest" | "latest";
  filter?: string;
}

export interface Topic extends Omit<NewTopic, "from"> {
  name: string;
  id: string;
  owner?: string;
  /** In Unix seconds. */
  createdAt: number;
  partitions: number;
  visibilityTimeoutMs: number;
  ordered: boolean;
  children?: string[];
}

export interface Counts {
  ready: number;
  leased: number;
  delayed: number;
  blocked: number;
  oldestReadyAgeMs: number;
}

export interface PartitionStats {
  index: number;
  oldestOffset: number;
  highWatermark: number;
  nextOffset: number;
  segments: number;
  sizeBytes: number;
  ownerNode: string;
  status: "ok" | "owner_unavailable";
}

export interface TopicDetails extends Topic {
  /** Those of the `default` consumer, unless it has been deleted. */
  counts?: Counts;
  scheduled: number;
  schemaVersion: number;
  partitionStats: PartitionStats[];
  holding?: string;
  outboxMessages?: number;
  /** True if the counts lack the partitions of an owner that did not report. */
  partial?: boolean;
}

export interface RedriveOptions extends CallOptions {
  limit?: number;
  /** Moves only the letters with this key. */
  key?: string | Uint8Array;
  /** Makes them ordinary messages of this topic instead. */
  to?: string;
}

export interface RedriveResult {
  moved: number;
  remaining: number;
  partial?: boolean;
}

export class Topics {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Fails with `topic_exists` if the name is taken. */
  async create(name: string, { signal, ...settings }: NewTopic & CallOptions = {}): Promise<Topic> {
    const created = await this.#transport.json<Topic | undefined>({
      method: "POST",
      path: "/v1/topics",
      body: { ...snakeCased(settings), name },
      signal,
      effect: "idempotent",
      doneIf: "topic_exists",
    });
    return created ?? this.describe(name, { signal });
  }

  /** Creates the topic unless it exists. One that exists keeps its settings. */
  async ensure(name: string, settings: NewTopic & CallOptions = {}): Promise<Topic> {
    // It looks first, so that a user who may not create can still start up.
    return this.describe(name, settings)
      .catch(onCode("topic_not_found", () => this.create(name, settings)))
      .catch(onCode("topic_exists", () => this.describe(name, settings)));
  }

  async describe(name: string, { signal }: CallOptions = {}): Promise<TopicDetails> {
    const path = topicPath(name);
    return this.#transport.json({ method: "GET", path, signal, effect: "harmless" });
  }

  /** Every topic that the user can read, by name. */
  list({ signal }: CallOptions = {}): AsyncGenerator<Topic> {
    return this.#transport.pages("topics", { path: "/v1/topics", signal });
  }

  async alter(
    name: string,
    { signal, ...settings }: TopicSettings & { schemaBaseVersion?: number } & CallOptions,
  ): Promise<Topic> {
    const path = topicPath(name);
    const body = snakeCased(settings);
    return this.#transport.json({ method: "PATCH", path, body, signal, effect: "idempotent" });
  }

  /** Drops every message, and keeps the topic and its consumers. */
  async purge(name: string, { signal }: CallOptions = {}): Promise<void> {
    const path = `${topicPath(name)}/purge`;
    // A repeat could drop newer messages.
    await this.#transport.call({ method: "POST", path, signal, effect: "once" });
  }

  async delete(name: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#transport.call({
      method: "DELETE",
      path: topicPath(name),
      signal,
      effect: "idempotent",
      doneIf: "topic_not_found",
    });
  }

  /** Sends the letters of a dead-letter topic back to the consumers that failed them. */
  async redrive(name: string, options: RedriveOptions = {}): Promise<RedriveResult> {
    const { signal, key, ...rest } = options;
    return this.#transport.json({
      method: "POST",
      path: `${topicPath(name)}/redrive`,
      body: { ...snakeCased(rest), ...keyFields(key) },
      signal,
      effect: "once",
    });
  }
}
