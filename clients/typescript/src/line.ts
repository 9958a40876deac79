import { DrayError } from "./errors.js";
import type { Lease } from "./lease.js";
import type { Message } from "./message.js";
import type { Node } from "./nodes.js";
import type { SettleAnswer, Settlement } from "./outcome.js";
import type { Transport } from "./transport.js";

/** What the parts of a pool share: their way to the broker, and to the pool's user. */
export interface Line {
  transport: Transport;
  /** Of the topic's `/settle`. */
  path: string;
  consumer: string;
  partition: number | undefined;
  leaseMs: number;
  /** Tells of a fault that the pool outlives. */
  report(error: unknown, message?: Message): void;
  /** Stops the pool, which then fails with `error`. */
  fail(error: unknown): void;
}

export interface Exchange {
  /** Each is JSON from `itemText`. */
  items?: string[];
  /** How many messages to take. */
  max?: number;
  waitMs?: number;
  signal?: AbortSignal;
}

export function itemText(lease: Lease, settlement: Settlement): string {
  return JSON.stringify({ receipt_handle: lease.message.receiptHandle, ...settlement });
}

/** One try of a settle. Its items fail apart, so the pool does its own retrying. */
export async function exchange(
  line: Line,
  { items = [], max = 0, waitMs = 0, signal }: Exchange,
  tried: Node[],
): Promise<SettleAnswer | DrayError> {
  const { transport, path, consumer, partition, leaseMs } = line;
  const fields = items.length > 0 ? [`"settle":[${items.join()}]`] : [];
  if (max > 0) {
    const consume = { consumer, partition, max, wait_ms: waitMs, lease_ms: leaseMs };
    fields.push(`"consume":${JSON.stringify({ ...consume, encoding: "base64" })}`);
  }
  const body = `{${fields.join()}}`;
  const result = await transport.attempt({ method: "POST", path, body, waitMs, signal }, tried);
  return result instanceof DrayError ? result : (result.body as SettleAnswer);
}
