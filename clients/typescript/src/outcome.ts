// The ways in which a lease is settled, and what the broker answers to each.
import { types } from "node:util";
import { DrayError, invalid } from "./errors.js";
import type { WireMessage } from "./message.js";
import { messageFields, type NewMessage } from "./produce.js";
import { encodeAll, MAX_ITEMS, milliseconds } from "./wire.js";

export interface NackOptions {
  /** When the message is ready again, in place of the consumer's backoff. */
  delayMs?: number;
  /** Kept if the message becomes a dead letter. It is cut to 1,024 bytes. */
  reason?: string;
}

export interface HandOffMessage extends NewMessage {
  topic: string;
}

/** An item of a settle, less its receipt handle. */
export interface Settlement {
  action: "ack" | "nack" | "extend" | "release" | "reject";
  produce?: object[];
  delay_ms?: number;
  lease_ms?: number;
  reason?: string;
}

export interface SettleAnswer {
  results: { status: number; code?: string; error?: string }[];
  messages?: WireMessage[];
  consume_error?: { code: string; error: string };
}

const MAX_REASON_BYTES = 1024;

/** What a handler returns in order to do something other than ack. */
export class Outcome {
  /** @internal */
  readonly settlement: Settlement;

  /** @internal */
  constructor(settlement: Settlement) {
    this.settlement = settlement;
  }
}

export const ACK = new Outcome({ action: "ack" });
export const RELEASE = new Outcome({ action: "release" });

/** Nacks the message: it comes again, unless it has had all its deliveries. */
export function retry({ delayMs, reason }: NackOptions = {}): Outcome {
  const delay_ms = milliseconds("delayMs", delayMs);
  return new Outcome({ action: "nack", delay_ms, reason: shortened(reason) });
}

/** Makes the message a dead letter at once. */
export function reject(reason?: string): Outcome {
  return new Outcome({ action: "reject", reason: shortened(reason) });
}

/** Acks the message and produces these, in one write. */
export function handOff(...messages: HandOffMessage[]): Outcome {
  if (messages.length === 0) return ACK;
  const produce = encodeAll(messages, MAX_ITEMS, (message) => ({
    topic: message.topic,
    ...messageFields(message),
  }));
  return new Outcome({ action: "ack", produce });
}

/** For a handler that returned. It throws if an ack would drop what the handler meant to do. */
export function outcomeOf(result: unknown): Outcome {
  if (result instanceof Outcome) return result;
  if (types.isGeneratorObject(result)) throw invalid("a handler cannot be a generator");
  if (Array.isArray(result) && result.some((each) => each instanceof Outcome)) {
    throw invalid("a handler returns one outcome, not a list: give all messages to one handOff");
  }
  return ACK;
}

/** The failure of the item at `index`, if it failed. */
export function itemError(answer: SettleAnswer, index: number): DrayError | undefined {
  const { status, code, error } = answer.results?.[index] ?? {};
  if (status !== undefined && status < 300) return undefined;
  return new DrayError(code ?? "unexpected_answer", error ?? "an item has no result", { status });
}

function shortened(reason: string | undefined): string | undefined {
  if (reason === undefined) return undefined;
  // encodeInto stops before a character that does not fit.
  const { read } = new TextEncoder().encodeInto(reason, new Uint8Array(MAX_REASON_BYTES));
  return reason.slice(0, read).toWellFormed();
}
