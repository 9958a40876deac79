// The worker pool. A Courier fetches and settles for it, and a Keeper extends its leases.
import { setMaxListeners } from "node:events";
import { inspect } from "node:util";
import { consumerPath } from "./consumers.js";
import { Courier, type Workers } from "./courier.js";
import { DrayError, invalid, isPassing } from "./errors.js";
import { Keeper } from "./keeper.js";
import { Lease } from "./lease.js";
import type { Line } from "./line.js";
import type { Message } from "./message.js";
import type { Node } from "./nodes.js";
import { Outbox } from "./outbox.js";
import { type Outcome, outcomeOf, RELEASE, retry } from "./outcome.js";
import { atLeast, MAX_TIMER_MS, pause, type Transport } from "./transport.js";
import { topicPath } from "./wire.js";

/**
 * Returning acks the message, and throwing nacks it. For anything else, return `retry(...)`,
 * `reject(...)` or `handOff(...)`. Once `signal` is aborted, the message is no longer this
 * handler's, and its result is ignored.
 */
export type Handler = (message: Message, signal: AbortSignal) => unknown;

export interface ConsumeOptions {
  /** `default` by default. */
  consumer?: string;
  /** Takes only from this one. */
  partition?: number;
  /** How many handlers may run at once; 8 by default. */
  workers?: number;
  /** By default, the consumer's visibility timeout as the pool starts. */
  leaseMs?: number;
  /** Stops the pool. */
  signal?: AbortSignal;
  /** How long handlers may go on after a stop; 30 s by default. */
  graceMs?: number;
  /** Hears of handlers' errors, lost leases and passing faults. By default they go to stderr. */
  onError?: (error: unknown, message?: Message) => void;
}

/** The pool fetches ahead as many messages as it has finished in about this long. */
const SOON_MS = 100;
const MAX_AHEAD = 128;
/** A message that has not started by then goes back, for another pool to take. */
const MAX_QUEUED_MS = 1000;

export async function consume(
  transport: Transport,
  topic: string,
  handler: Handler,
  options: ConsumeOptions,
): Promise<void> {
  if (typeof handler !== "function") throw invalid("the handler must be a function");
  const settings: Settings = {
    consumer: options.consumer ?? "default",
    workers: Math.floor(atLeast(1, "workers", options.workers ?? 8)),
    graceMs: atLeast(0, "graceMs", options.graceMs ?? 30_000),
    onError: options.onError ?? ((error) => console.error(`dray: consuming ${topic}:`, error)),
    signal: options.signal,
  };
  const leaseMs = options.leaseMs ?? (await findLeaseMs(transport, topic, settings));
  if (options.signal?.aborted) return;
  const path = `${topicPath(topic)}/settle`;
  const { partition } = options;
  const route = { transport, path, partition, leaseMs: Math.ceil(atLeast(1, "leaseMs", leaseMs)) };
  await new Pool(route, handler, settings).run();
}

type Settings = Required<Omit<ConsumeOptions, "leaseMs" | "partition" | "signal">> &
  Pick<ConsumeOptions, "signal">;

/** A message gives only its lease's end, by the broker's clock. It is 0 if the pool is stopped. */
async function findLeaseMs(transport: Transport, topic: string, settings: Settings) {
  const { consumer, signal, onError } = settings;
  const request = { method: "GET", path: consumerPath(topic, consumer), signal } as const;
  const tried: Node[] = [];
  try {
    for (;;) {
      const result = await transport.attempt(request, tried);
      if (!(result instanceof DrayError)) {
        return (result.body as { visibility_timeout_ms: number }).visibility_timeout_ms;
      }
      if (!isPassing(result)) throw result;
      onError(result);
      await pause(transport.backoffMs(result, tried), signal);
    }
  } catch (error) {
    if (signal?.aborted && error === signal.reason) return 0;
    throw error;
  }
}

class Pool implements Workers {
  readonly #handler: Handler;
  readonly #settings: Settings;
  readonly #line: Line;
  readonly #keeper: Keeper;
  readonly #outbox: Outbox;
  readonly #courier: Courier;
  readonly #queued: Lease[] = [];
  readonly #running = new Set<Lease>();
  /** How many handlers have ended lately. It decays over `SOON_MS`. */
  #pace = { count: 0, at: 0 };
  #isStopping = false;
  #failure: { error: unknown } | undefined;
  #graceTimer: NodeJS.Timeout | undefined;
  wake = () => {};

  constructor(
    route: Pick<Line, "transport" | "path" | "partition" | "leaseMs">,
    handler: Handler,
    settings: Settings,
  ) {
    this.#handler = handler;
    this.#settings = settings;
    this.#line = {
      ...route,
      consumer: settings.consumer,
      report: (error, message) => this.#report(error, message),
      fail: (error) => this.#fail(error),
    };
    this.#keeper = new Keeper(this.#line);
    this.#outbox = new Outbox(this.#line, this.#keeper);
    this.#courier = new Courier(this.#line, this.#outbox, this);
  }

  async run(): Promise<void> {
    const { signal } = this.#settings;
    const stop = () => this.#stop();
    if (signal) setMaxListeners(0, signal);
    signal?.addEventListener("abort", stop);
    const ticker = setInterval(() => this.#tick(), Math.min(this.#line.leaseMs / 12, 250));
    try {
      while (!(this.#isStopping && this.#running.size === 0 && this.#courier.isIdle)) {
        await this.#rest(this.#courier.dispatch(performance.now()));
      }
    } finally {
      signal?.removeEventListener("abort", stop);
      clearInterval(ticker);
      clearTimeout(this.#graceTimer);
      this.#keeper.close();
    }
    if (this.#failure) throw this.#failure.error;
  }

  hasIdle(): boolean {
    return this.#running.size < this.#settings.workers;
  }

  room(): number {
    if (this.#isStopping) return 0;
    const { workers } = this.#settings;
    const ahead = Math.min(Math.max(Math.floor(this.#paceNow()) - workers, 0), MAX_AHEAD);
    return Math.max(workers + ahead - this.#running.size - this.#queued.length, 0);
  }

  accept(messages: Message[]): void {
    for (const message of messages) this.#queued.push(new Lease(message, this.#line.leaseMs));
    if (this.#isStopping) this.#releaseQueued(Infinity);
    this.#startHandlers();
  }

  /** Waits to be woken, and then lets the turn end, so that what finishes in it goes together. */
  async #rest(until: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.wake = resolve;
      if (until === Infinity) return;
      timer = setTimeout(resolve, Math.min(Math.max(until - performance.now(), 1), MAX_TIMER_MS));
    });
    clearTimeout(timer);
    await new Promise(setImmediate);
  }

  #tick(): void {
    const now = performance.now();
    this.#releaseStale(now);
    this.#keeper.tick(now);
  }

  #startHandlers(): void {
    // A handler that kept the thread busy may have let those behind it grow old between ticks.
    while (this.hasIdle()) {
      this.#releaseStale(performance.now());
      const lease = this.#queued.shift();
      if (lease === undefined) return;
      void this.#handle(lease);
    }
  }

  async #handle(lease: Lease): Promise<void> {
    this.#running.add(lease);
    this.#keeper.keep(lease);
    let outcome: Outcome;
    try {
      outcome = outcomeOf(await this.#invoke(lease));
    } catch (error) {
      outcome = retry({ reason: textOf(error) });
      if (!lease.isFinished) this.#report(error, lease.message);
    }
    if (!lease.isFinished) this.#outbox.add(lease, outcome);
    this.#running.delete(lease);
    this.#pace = { count: this.#paceNow() + 1, at: performance.now() };
    this.#startHandlers();
    this.wake();
  }

  /** Being async, it turns a throw into a rejection, so that handlers never nest on the stack. */
  async #invoke({ message, controller }: Lease): Promise<unknown> {
    return this.#handler(message, controller.signal);
  }

  #paceNow(): number {
    return this.#pace.count * Math.exp((this.#pace.at - performance.now()) / SOON_MS);
  }

  /** So no lease is due to be extended before its handler starts. */
  #releaseStale(now: number): void {
    this.#releaseQueued(now - Math.min(MAX_QUEUED_MS, this.#line.leaseMs / 3));
  }

  #releaseQueued(receivedBefore: number): void {
    while (this.#queued[0] && this.#queued[0].receivedAt < receivedBefore) {
      this.#outbox.add(this.#queued.shift() as Lease, RELEASE);
      this.wake();
    }
  }

  #stop(): void {
    if (this.#isStopping) return;
    this.#isStopping = true;
    this.#courier.endPolling();
    this.#releaseQueued(Infinity);
    const graceMs = Math.min(this.#settings.graceMs, MAX_TIMER_MS);
    this.#graceTimer = setTimeout(() => this.#endGrace(), graceMs).unref();
    this.wake();
  }

  #endGrace(): void {
    for (const lease of this.#running) {
      if (lease.isFinished) continue;
      this.#outbox.add(lease, RELEASE);
      lease.controller.abort(new DrayError("lease_gone", "the pool's grace has run out"));
    }
    this.#running.clear();
    this.#outbox.lastCall();
    this.wake();
  }

  #report(error: unknown, message?: Message): void {
    try {
      this.#settings.onError(error, message);
    } catch (thrown) {
      this.#fail(thrown);
    }
  }

  #fail(error: unknown): void {
    this.#failure ??= { error };
    this.#stop();
  }
}

/** Anything can be thrown, and `String` itself throws for some of it. */
function textOf(error: unknown): string {
  if (typeof error === "string") return error;
  return error instanceof Error ? String(error.message) : inspect(error);
}
