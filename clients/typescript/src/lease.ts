import type { Message } from "./message.js";

/** A message that a pool holds. Its times are those of `performance.now()`, never the broker's. */
export class Lease {
  readonly message: Message;
  readonly receivedAt: number;
  readonly #lengthMs: number;
  /** Aborted if the pool gives the message up before its handler has ended. */
  readonly controller = new AbortController();
  /** After this, the lease is taken for lost. */
  expiresAt = 0;
  extendAt = 0;
  /** Whether the message's outcome is decided. */
  isFinished = false;

  constructor(message: Message, lengthMs: number) {
    this.message = message;
    this.receivedAt = performance.now();
    this.#lengthMs = lengthMs;
    this.renewed(this.receivedAt);
  }

  /** Answers to extends may come out of order, so neither time ever moves back. */
  renewed(at: number): void {
    this.expiresAt = Math.max(this.expiresAt, at + this.#lengthMs);
    this.extendAt = Math.max(this.extendAt, at + this.#lengthMs / 3);
  }
}
