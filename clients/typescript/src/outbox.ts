import { DrayError, isPassing, isUncertain, OutcomeUnknownError } from "./errors.js";
import type { Keeper } from "./keeper.js";
import type { Lease } from "./lease.js";
import { itemText, type Line } from "./line.js";
import type { Node } from "./nodes.js";
import { itemError, type Outcome, retry, type SettleAnswer, type Settlement } from "./outcome.js";
import { MAX_BODY_BYTES, MAX_ITEMS } from "./wire.js";

/** A settlement on its way to the broker. */
export interface Parcel {
  lease: Lease;
  settlement: Settlement;
  text: string;
  bytes: number;
  sendAt: number;
  tried: Node[];
  /** An earlier try may have taken effect. */
  inDoubt: boolean;
  /** It was in a request that was refused whole, and goes alone to show whether it is to blame. */
  isSuspect: boolean;
}

/** Leaves room for the commas between items, and for a consume. */
const MAX_ITEMS_BYTES = MAX_BODY_BYTES - 4096;

/** A pool's finished work, from when its outcome is decided until the broker has taken it. */
export class Outbox {
  readonly #line: Line;
  readonly #keeper: Keeper;
  #parcels: Parcel[] = [];
  #isLastCall = false;

  constructor(line: Line, keeper: Keeper) {
    this.#line = line;
    this.#keeper = keeper;
  }

  /** How many wait to be sent. */
  get size(): number {
    return this.#parcels.length;
  }

  /** When the next may be sent. */
  get sendAt(): number {
    return this.#parcels.reduce((soonest, { sendAt }) => Math.min(soonest, sendAt), Infinity);
  }

  add(lease: Lease, { settlement }: Outcome): void {
    lease.isFinished = true;
    // Under SQS's rules, an extend that came after a nack would take the message out again.
    if (settlement.action !== "ack") this.#keeper.forget(lease);
    const text = itemText(lease, settlement);
    const bytes = Buffer.byteLength(text);
    const fresh = { sendAt: 0, tried: [], inDoubt: false, isSuspect: false };
    const parcel = { lease, settlement, text, bytes, ...fresh };
    if (bytes <= MAX_ITEMS_BYTES) this.#parcels.push(parcel);
    else this.#refused(parcel, new DrayError("too_large", "the hand-off is over 16 MiB as JSON"));
  }

  /** Everything is due at once, and has one more try. */
  lastCall(): void {
    this.#isLastCall = true;
    for (const parcel of this.#parcels) parcel.sendAt = 0;
  }

  /** Takes out as many of those that are due as one request can hold. */
  take(now: number): Parcel[] {
    const taken: Parcel[] = [];
    const left: Parcel[] = [];
    let bytes = 0;
    let messages = 0;
    for (const parcel of this.#parcels) {
      const count = parcel.settlement.produce?.length ?? 0;
      const fits =
        taken.length < MAX_ITEMS &&
        bytes + parcel.bytes <= MAX_ITEMS_BYTES &&
        messages + count <= MAX_ITEMS;
      const mayJoin = taken.length === 0 || !(parcel.isSuspect || taken[0]?.isSuspect);
      if (parcel.sendAt <= now && fits && mayJoin) {
        taken.push(parcel);
        bytes += parcel.bytes;
        messages += count;
      } else {
        left.push(parcel);
      }
    }
    this.#parcels = left;
    return taken;
  }

  /** Takes the answer to the request that held `parcels`, and went to the last of `tried`. */
  answered(parcels: Parcel[], answer: SettleAnswer | DrayError, tried: Node[]): void {
    let retryAt: number | undefined;
    for (const [index, parcel] of parcels.entries()) {
      const error = answer instanceof DrayError ? answer : itemError(answer, index);
      if (error === undefined) {
        this.#keeper.forget(parcel.lease);
      } else if (isPassing(error)) {
        // Those that failed together are reported once, and go again together.
        if (retryAt === undefined) this.#line.report(error);
        retryAt ??= performance.now() + this.#line.transport.backoffMs(error, tried);
        this.#again(Object.assign(parcel, { sendAt: retryAt, tried }), error);
      } else if (error !== answer) {
        this.#refused(parcel, error);
      } else if (error.status !== 400 && error.status !== 413) {
        this.#keeper.forget(parcel.lease);
        this.#line.fail(error);
      } else if (parcel.isSuspect) {
        this.#refused(parcel, error);
      } else {
        this.#parcels.push(Object.assign(parcel, { isSuspect: true }));
      }
    }
  }

  #again(parcel: Parcel, error: DrayError): void {
    parcel.inDoubt ||= isUncertain(error);
    if (this.#isLastCall || performance.now() >= parcel.lease.expiresAt) {
      this.#giveUp(parcel, parcel.inDoubt ? new OutcomeUnknownError(error) : error);
    } else {
      this.#parcels.push(parcel);
    }
  }

  #refused(parcel: Parcel, error: DrayError): void {
    const { lease, settlement, inDoubt } = parcel;
    if (error.code === "lease_gone") {
      if (!inDoubt) this.#giveUp(parcel, error);
      else if (settlement.produce) this.#giveUp(parcel, new OutcomeUnknownError(error));
      else this.#keeper.forget(lease);
      return;
    }
    this.#giveUp(parcel, error);
    // What the handler chose cannot be done, which counts as its failure.
    if (settlement.produce || settlement.action === "reject" || settlement.delay_ms !== undefined) {
      this.add(lease, retry({ reason: error.message }));
    }
  }

  #giveUp({ lease }: Parcel, error: DrayError): void {
    this.#keeper.forget(lease);
    this.#line.report(error, lease.message);
  }
}
