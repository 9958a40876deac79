import { DrayError, isPassing } from "./errors.js";
import type { Lease } from "./lease.js";
import { exchange, itemText, type Line } from "./line.js";
import { itemError } from "./outcome.js";
import { MAX_ITEMS } from "./wire.js";

/** Extends a pool's leases, and cancels the handlers of those that are lost. */
export class Keeper {
  readonly #line: Line;
  readonly #leases = new Set<Lease>();
  readonly #closing = new AbortController();

  constructor(line: Line) {
    this.#line = line;
  }

  keep(lease: Lease): void {
    this.#leases.add(lease);
  }

  forget(lease: Lease): void {
    this.#leases.delete(lease);
  }

  close(): void {
    this.#closing.abort();
  }

  /** Is called many times in the length of a lease. */
  tick(now: number): void {
    const due: Lease[] = [];
    for (const lease of this.#leases) {
      if (now >= lease.expiresAt) {
        this.#lose(lease, new DrayError("lease_gone", "the lease could not be extended in time"));
      } else if (now >= lease.extendAt) {
        // If no answer has come by then, another node is asked as well.
        lease.extendAt = now + this.#line.leaseMs / 3;
        due.push(lease);
      }
    }
    while (due.length > 0) {
      this.#extend(due.splice(0, MAX_ITEMS), now).catch((error) => {
        if (!this.#closing.signal.aborted) this.#line.fail(error);
      });
    }
  }

  async #extend(leases: Lease[], sentAt: number): Promise<void> {
    const line = this.#line;
    const settlement = { action: "extend", lease_ms: line.leaseMs } as const;
    const items = leases.map((lease) => itemText(lease, settlement));
    const answer = await exchange(line, { items, signal: this.#closing.signal }, []);

    let fault: DrayError | undefined;
    for (const [index, lease] of leases.entries()) {
      const error = answer instanceof DrayError ? answer : itemError(answer, index);
      if (error === undefined) {
        lease.renewed(sentAt);
      } else if (isPassing(error)) {
        fault = error;
        const waitMs = Math.min(error.retryAfterMs ?? 0, line.leaseMs / 6);
        lease.extendAt = performance.now() + waitMs;
      } else {
        this.#lose(lease, error);
      }
    }
    if (fault) line.report(fault);
    else if (answer instanceof DrayError) line.fail(answer);
  }

  #lose(lease: Lease, error: DrayError): void {
    // An extend that is overtaken by its message's ack is refused too, and nothing is lost.
    if (!this.#leases.delete(lease) || lease.isFinished) return;
    lease.isFinished = true;
    lease.controller.abort(error);
    this.#line.report(error, lease.message);
  }
}
