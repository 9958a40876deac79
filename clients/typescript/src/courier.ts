import { DrayError, isPassing } from "./errors.js";
import { exchange, type Line } from "./line.js";
import { Message } from "./message.js";
import type { Node } from "./nodes.js";
import type { Outbox, Parcel } from "./outbox.js";
import type { SettleAnswer } from "./outcome.js";
import { MAX_ITEMS } from "./wire.js";

/** What a courier needs of its pool. */
export interface Workers {
  /** How many more messages they can soon start. */
  room(): number;
  hasIdle(): boolean;
  accept(messages: Message[]): void;
  /** Asks for another `dispatch`. */
  wake(): void;
}

const POLL_WAIT_MS = 10_000;
/** A broker may be set not to wait at all. */
const MIN_EMPTY_POLL_MS = 100;
/** An answer that is on its way when a poll is dropped would leave its leases to lapse. */
const POLL_PARTING_MS = 200;

/** A `consume_error` has no status to tell by. */
const LASTING_CODES = new Set([
  "consumer_not_found",
  "forbidden",
  "invalid_request",
  "topic_not_found",
  "unauthenticated",
]);

/**
 * Settles and fetches for a pool, with at most one request under way for each. A settle fetches
 * too if it can, but never waits. Only a poll waits, and that settles nothing.
 */
export class Courier {
  readonly #line: Line;
  readonly #outbox: Outbox;
  readonly #workers: Workers;
  readonly #polling = new AbortController();
  #isSettling = false;
  #isFetching = false;
  #fetchAt = 0;
  /** The nodes of the fetches that have failed since one last worked. */
  #failedFetches: Node[] = [];

  constructor(line: Line, outbox: Outbox, workers: Workers) {
    this.#line = line;
    this.#outbox = outbox;
    this.#workers = workers;
  }

  get isIdle(): boolean {
    return !this.#isSettling && !this.#isFetching && this.#outbox.size === 0;
  }

  /** Sends what can be sent, and returns the time at which a backoff ends, if one is in the way. */
  dispatch(now: number): number {
    const parcels = this.#isSettling ? [] : this.#outbox.take(now);
    if (parcels.length > 0) {
      // A fetch that is refused takes the settle with it, so one that is failing goes alone.
      const mayFetch = this.#failedFetches.length === 0 && !parcels[0]?.isSuspect;
      this.#start(this.#settle(parcels, mayFetch ? this.#wanted() : 0));
    }
    const max = this.#workers.hasIdle() ? this.#wanted() : 0;
    if (max > 0 && now >= this.#fetchAt) this.#start(this.#poll(max));

    const fetchAt = max > 0 && now < this.#fetchAt ? this.#fetchAt : Infinity;
    return Math.min(fetchAt, this.#isSettling ? Infinity : this.#outbox.sendAt);
  }

  endPolling(): void {
    setTimeout(() => this.#polling.abort(), POLL_PARTING_MS).unref();
  }

  #wanted(): number {
    if (this.#isFetching || this.#outbox.size >= MAX_ITEMS) return 0;
    return Math.min(this.#workers.room(), MAX_ITEMS);
  }

  #start(request: Promise<void>): void {
    request
      .catch((error) => error === this.#polling.signal.reason || this.#line.fail(error))
      .finally(() => this.#workers.wake());
  }

  async #settle(parcels: Parcel[], max: number): Promise<void> {
    this.#isSettling = true;
    if (max > 0) this.#isFetching = true;
    try {
      const tried = [...(parcels[0]?.tried ?? [])];
      const items = parcels.map((parcel) => parcel.text);
      const answer = await exchange(this.#line, { items, max }, tried);
      this.#outbox.answered(parcels, answer, tried);
      if (max === 0) return;
      if (answer instanceof DrayError) this.#backOff(answer, tried);
      else this.#fetched(answer, tried);
    } finally {
      this.#isSettling = false;
      if (max > 0) this.#isFetching = false;
    }
  }

  async #poll(max: number): Promise<void> {
    this.#isFetching = true;
    try {
      const tried = this.#failedFetches;
      const sentAt = performance.now();
      const { signal } = this.#polling;
      const answer = await exchange(this.#line, { max, waitMs: POLL_WAIT_MS, signal }, tried);
      if (answer instanceof DrayError) {
        this.#fetchFailed(answer, !isPassing(answer), tried);
      } else {
        if (!answer.messages?.length) this.#fetchAt = sentAt + MIN_EMPTY_POLL_MS;
        this.#fetched(answer, tried);
      }
    } finally {
      this.#isFetching = false;
    }
  }

  #fetched({ messages = [], consume_error: failure }: SettleAnswer, tried: Node[]): void {
    if (failure) {
      const error = new DrayError(failure.code, failure.error);
      this.#fetchFailed(error, LASTING_CODES.has(error.code), tried);
    } else {
      this.#failedFetches = [];
      this.#workers.accept(messages.map((wire) => new Message(wire)));
    }
  }

  #fetchFailed(error: DrayError, isLasting: boolean, tried: Node[]): void {
    if (isLasting) this.#line.fail(error);
    else this.#line.report(error);
    this.#backOff(error, tried);
  }

  #backOff(error: DrayError, tried: Node[]): void {
    this.#failedFetches = [...tried];
    this.#fetchAt = performance.now() + this.#line.transport.backoffMs(error, tried);
  }
}
