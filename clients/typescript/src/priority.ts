import { Content } from "./message.js";
import type { Call, CallOptions, Transport } from "./transport.js";
import { checkCount, encodeAll, type Payload, payloadFields, segment, snakeCased } from "./wire.js";

export interface NewPriorityMessage {
  id: string;
  payload?: Payload;
  metadata?: Record<string, string>;
  description?: string;
  /** The lowest leaves first. By default, and for 0, it is the present time. */
  score?: number;
  ttlMs?: number;
  /** Gives the score also to a message that exists and is waiting. */
  rescore?: boolean;
}

export interface ScoreRange extends CallOptions {
  max?: number;
  minScore?: number;
  maxScore?: number;
}

export interface PullOptions extends ScoreRange {
  leaseMs?: number;
  waitMs?: number;
}

export interface PrioritySettlement {
  id: string;
  score?: number;
  /** The message rests for this long first. */
  lockMs?: number;
  remove?: boolean;
  /** Text for its next worker. */
  breakpoint?: string;
  reason?: string;
}

export interface PriorityMessage extends Content {
  id: string;
  metadata: Record<string, string>;
  score: number;
  breakpoint: string;
  diagnostics: { acks: number; nacks: number; consecutiveAcks: number; consecutiveNacks: number };
}

export interface PriorityMessageDetails extends PriorityMessage {
  description: string;
  state: "waiting" | "pulled" | "locked";
  rank: number;
  untilMs?: number;
  expiresAtMs?: number;
}

export interface PriorityQueueDetails {
  name: string;
  waiting: number;
  pulled: number;
  locked: number;
  maxElements: number;
}

interface Encoded {
  payload: string;
  payloadEncoding?: string;
}

const MAX_ITEMS = 10_000;

/** Ranked work that comes round again. A queue needs no creating. */
export class PriorityQueue {
  readonly #transport: Transport;
  readonly #path: string;

  constructor(transport: Transport, name: string) {
    this.#transport = transport;
    this.#path = `/v1/priority/${segment(name)}`;
  }

  /** Adds messages, or updates those whose ids exist. */
  async add(
    messages: readonly NewPriorityMessage[],
    { signal }: CallOptions = {},
  ): Promise<{ created: number; updated: number }> {
    if (messages.length === 0) return { created: 0, updated: 0 };
    const fields = encodeAll(messages, MAX_ITEMS, ({ payload, ...rest }) => ({
      ...snakeCased(rest),
      ...(payload === undefined ? {} : payloadFields(payload)),
    }));
    return this.#send("POST", "/add", { body: { messages: fields }, signal, effect: "idempotent" });
  }

  /** Leases the messages of lowest rank; one, unless `max` says more. */
  async pull({ signal, ...options }: PullOptions = {}): Promise<PriorityMessage[]> {
    const { messages } = await this.#send<{ messages: Encoded[] }>("POST", "/pull", {
      body: { ...snakeCased(options), encoding: "base64" },
      waitMs: options.waitMs,
      signal,
      effect: "harmless",
    });
    return messages.map(decoded<PriorityMessage>);
  }

  /** Puts messages back as done. Each result is false if that message was not pulled. */
  ack(messages: readonly PrioritySettlement[], options: CallOptions = {}): Promise<boolean[]> {
    return this.#settle("/ack", messages, options);
  }

  /** Puts messages back as failed. Each result is false if that message was not pulled. */
  nack(messages: readonly PrioritySettlement[], options: CallOptions = {}): Promise<boolean[]> {
    return this.#settle("/nack", messages, options);
  }

  /** Resolves to how many of them existed. */
  async remove(ids: readonly string[], { signal }: CallOptions = {}): Promise<number> {
    checkCount(ids.length, MAX_ITEMS);
    if (ids.length === 0) return 0;
    const call = { body: { ids }, signal, effect: "idempotent" } as const;
    return (await this.#send<{ removed: number }>("POST", "/remove", call)).removed;
  }

  /** Shows a message in any state, or fails with `not_found`. */
  async get(id: string, { signal }: CallOptions = {}): Promise<PriorityMessageDetails> {
    const call = { query: { encoding: "base64" }, signal, effect: "harmless" } as const;
    return decoded(await this.#send("GET", `/messages/${segment(id)}`, call));
  }

  /** Shows the waiting messages by rank, without leasing them. */
  async peek(range: ScoreRange = {}): Promise<PriorityMessageDetails[]> {
    const { max, minScore, maxScore, signal } = range;
    const { messages } = await this.#send<{ messages: Encoded[] }>("GET", "/messages", {
      query: { max, min_score: minScore, max_score: maxScore, encoding: "base64" },
      signal,
      effect: "harmless",
    });
    return messages.map(decoded<PriorityMessageDetails>);
  }

  describe({ signal }: CallOptions = {}): Promise<PriorityQueueDetails> {
    return this.#send("GET", "", { signal, effect: "harmless" });
  }

  /** Messages past the limit are removed soon after. 0 takes the limit away. */
  async limit(maxElements: number, { signal }: CallOptions = {}): Promise<PriorityQueueDetails> {
    const body = snakeCased({ maxElements });
    return this.#send("PATCH", "", { body, signal, effect: "idempotent" });
  }

  /** Removes every message, and the limit. */
  async delete({ signal }: CallOptions = {}): Promise<void> {
    // A repeat could remove newer messages.
    await this.#send("DELETE", "", { signal, effect: "once" });
  }

  async #settle(route: string, messages: readonly PrioritySettlement[], { signal }: CallOptions) {
    checkCount(messages.length, MAX_ITEMS);
    if (messages.length === 0) return [];
    const { results } = await this.#send<{ results: { success: boolean }[] }>("POST", route, {
      body: { messages: messages.map(snakeCased) },
      signal,
      // There is no receipt, so a repeat could settle the next worker's pull and count twice.
      effect: messages.every((message) => message.remove) ? "idempotent" : "once",
    });
    return results.map((result) => result.success);
  }

  #send<T>(method: Call["method"], route: string, call: Omit<Call, "method" | "path">): Promise<T> {
    return this.#transport.json({ ...call, method, path: this.#path + route });
  }
}

function decoded<T extends PriorityMessage>({ payload, payloadEncoding: _, ...rest }: Encoded): T {
  return Object.assign(new Content(payload), rest) as T;
}
