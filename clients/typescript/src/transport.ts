// Requests, with failover and retries.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import {
  ConnectionError,
  DrayError,
  type ErrorCode,
  invalid,
  isPassing,
  isUncertain,
  OutcomeUnknownError,
} from "./errors.js";
import { type Node, Nodes } from "./nodes.js";
import { camelCased, checkSize, MAX_BODY_BYTES, type Query, queryString } from "./wire.js";

export interface ConnectOptions {
  /** A list, or one string with commas. By default `DRAY_ADDR`, or else `127.0.0.1:7942`. */
  addresses?: string | readonly string[];
  /** By default `DRAY_USER`. */
  user?: string;
  /** By default `DRAY_PASS`. */
  password?: string;
  /** The most tries of one call; 6 by default. */
  tries?: number;
  /** The time for one try, besides a poll's wait; 10 s by default. */
  timeoutMs?: number;
  /** Whether a produced message that has no id gets a random one; true by default. */
  autoIds?: boolean;
}

export interface CallOptions {
  /** Ends the call with the signal's reason. A change may have been made all the same. */
  signal?: AbortSignal;
}

export interface Request extends CallOptions {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Query;
  headers?: Record<string, string>;
  /** Bytes or JSON text are sent as they are, and any other object as JSON. */
  body?: Uint8Array | string | object;
  /** How long the broker may hold the request. */
  waitMs?: number;
}

export interface Call extends Request {
  /**
   * What a try that may have taken effect means. After a `harmless` one nothing is in doubt. An
   * `idempotent` one can be repeated, and a `once` cannot.
   */
  effect: "harmless" | "idempotent" | "once";
  /** The error that shows an earlier, uncertain try to have worked. The answer is then empty. */
  doneIf?: ErrorCode;
  /** Finds a failure within an answer whose status is a success. */
  errorIn?: (answer: Answer) => DrayError | undefined;
  /** What to send after an owner was down, if no try so far can have taken effect. */
  reroute?: () => Promise<Partial<Request>>;
}

export interface Answer {
  headers: Headers;
  /** The parsed JSON, or undefined if the body is empty. */
  body: unknown;
}

const FIRST_BACKOFF_MS = 50;
const MAX_BACKOFF_MS = 5000;
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Failures that are no fault of the node that reports them. */
const BLAMELESS: ReadonlySet<ErrorCode> = new Set([
  "outcome_unknown",
  "owner_down",
  "partition_moved",
  "too_many_requests",
  "unanswered",
]);

export class Transport {
  readonly #nodes: Nodes;
  readonly #tries: number;
  readonly #timeoutMs: number;
  readonly #headers: Record<string, string> = { "x-dray-client": "typescript" };

  constructor(options: ConnectOptions) {
    const { env } = process;
    this.#nodes = new Nodes(options.addresses ?? (env.DRAY_ADDR || "127.0.0.1"));
    this.#tries = atLeast(1, "tries", options.tries ?? 6);
    this.#timeoutMs = atLeast(1, "timeoutMs", options.timeoutMs ?? 10_000);
    const user = options.user ?? env.DRAY_USER;
    if (user) {
      const login = Buffer.from(`${user}:${options.password ?? env.DRAY_PASS ?? ""}`);
      this.#headers.authorization = `Basic ${login.toString("base64")}`;
    }
  }

  /** Tries a call until it succeeds, cannot succeed, or has had all its tries. */
  async call(first: Call): Promise<Answer> {
    const tried: Node[] = [];
    let call = first;
    let inDoubt = false;
    for (;;) {
      const result = await this.attempt(call, tried);
      const error = result instanceof DrayError ? result : call.errorIn?.(result);
      if (error === undefined) return result as Answer;
      if (inDoubt && error.code === call.doneIf) return { headers: new Headers(), body: undefined };

      inDoubt ||= call.effect !== "harmless" && isUncertain(error);
      if (!isPassing(error) || tried.length >= this.#tries || (inDoubt && call.effect === "once")) {
        throw inDoubt ? new OutcomeUnknownError(error) : error;
      }
      if (error.code === "owner_down" && !inDoubt) call = { ...call, ...(await call.reroute?.()) };
      await pause(this.backoffMs(error, tried), call.signal);
    }
  }

  /** A call whose answer is given with JavaScript's names. */
  async json<T>(call: Call): Promise<T> {
    return camelCased<T>((await this.call(call)).body);
  }

  /** The items in `field` of every page of a listing. */
  async *pages<T>(field: string, request: Omit<Request, "method">): AsyncGenerator<T> {
    let token: string | undefined;
    do {
      const page = await this.json<Record<string, T[]> & { nextPageToken: string }>({
        ...request,
        method: "GET",
        query: { ...request.query, limit: 1000, page_token: token },
        effect: "harmless",
      });
      yield* page[field] ?? [];
      token = page.nextPageToken;
    } while (token);
  }

  /** The wait before the next try, when all of `tried` have failed and the last gave `error`. */
  backoffMs(error: DrayError, tried: readonly Node[]): number {
    const ceiling = Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** (tried.length - 1));
    const floor = this.#nodes.hasUntried(tried) ? 0 : (error.retryAfterMs ?? 0);
    return floor + Math.random() * ceiling;
  }

  /** One try, on a node that is added to `tried`. It throws only for bad input or an abort. */
  async attempt(request: Request, tried: Node[]): Promise<Answer | DrayError> {
    const node = this.#nodes.pick(tried);
    tried.push(node);
    const result = await this.#fetch(node, request);
    if (result instanceof DrayError && isPassing(result) && !BLAMELESS.has(result.code)) {
      this.#nodes.bench(node);
    }
    return result;
  }

  async #fetch(node: Node, request: Request): Promise<Answer | DrayError> {
    const { method, signal } = request;
    signal?.throwIfAborted();
    const url = node.url + request.path + queryString(request.query);
    const body = encodeBody(request.body);
    const headers = { ...this.#headers, ...request.headers };
    if (body !== undefined) {
      headers["content-type"] =
        typeof body === "string" ? "application/json" : "application/octet-stream";
    }

    // AbortSignal.any would do, but on Node 20 it leaks for as long as the caller's signal lives.
    const controller = new AbortController();
    const abort = () => controller.abort();
    const limitMs = this.#timeoutMs + Math.max(0, request.waitMs ?? 0);
    const timer = setTimeout(abort, Math.min(limitMs, MAX_TIMER_MS));
    // Any number of calls may share the signal.
    if (signal) setMaxListeners(0, signal);
    signal?.addEventListener("abort", abort);
    try {
      const init = { method, headers, body, signal: controller.signal };
      const response = await fetch(url, { ...init, redirect: "manual" });
      return readAnswer(response, await response.text());
    } catch (error) {
      signal?.throwIfAborted();
      if (!controller.signal.aborted) return connectionError(node, error);
      return new ConnectionError(`${node.url}: no answer within ${limitMs} ms`, true, error);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }
}

export function atLeast(least: number, name: string, value: number): number {
  if (value >= least) return value;
  throw invalid(`${name} must be at least ${least}, not ${value}`);
}

/** Sleeps, and throws the signal's own reason if it is aborted. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await sleep(Math.min(ms, MAX_TIMER_MS), undefined, { signal }).catch(() => {
    signal?.throwIfAborted();
  });
}

function encodeBody(body: Request["body"]): Uint8Array | string | undefined {
  if (body === undefined || body instanceof Uint8Array) return body;
  const text = typeof body === "string" ? body : JSON.stringify(body);
  checkSize("the request", Buffer.byteLength(text), MAX_BODY_BYTES);
  return text;
}

function readAnswer({ ok, status, headers }: Response, text: string): Answer | DrayError {
  const body = parseObject(text);
  if (ok && (body !== undefined || (text === "" && status !== 200))) return { headers, body };

  const seconds = headers.get("retry-after") ?? "";
  const retryAfterMs = /^\d+$/.test(seconds) ? Number(seconds) * 1000 : undefined;
  if (typeof body?.code === "string") {
    return new DrayError(body.code, String(body.error), { status, retryAfterMs });
  }
  const message = `HTTP ${status}: ${JSON.stringify(text.slice(0, 200))}`;
  return new DrayError("unexpected_answer", message, { status, retryAfterMs });
}

function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    return text.startsWith("{") ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

function connectionError(node: Node, error: unknown): ConnectionError {
  // fetch says only "fetch failed". With several IP addresses, the cause holds a failure for each.
  const cause = (error as Error).cause ?? error;
  const fault: NodeJS.ErrnoException = cause instanceof AggregateError ? cause.errors[0] : cause;
  const neverLeft =
    fault.syscall === "connect" ||
    fault.syscall === "getaddrinfo" ||
    /CONNECT_TIMEOUT|CERT|^UNABLE_TO_|WRONG_VERSION_NUMBER/.test(fault.code ?? "");
  return new ConnectionError(`${node.url}: ${fault.message}`, !neverLeft, cause);
}
