/** The broker's codes, and the library's own two. A newer broker may add more. */
export type ErrorCode =
  | "busy"
  | "conflict"
  | "consumer_exists"
  | "consumer_not_found"
  | "corrupt_data"
  | "disk_full"
  | "draining"
  | "forbidden"
  | "invalid_json"
  | "invalid_request"
  | "io_error"
  | "lease_gone"
  | "newer_format"
  | "not_found"
  | "offset_gone"
  | "outcome_unknown"
  | "owner_down"
  | "partition_moved"
  | "request_timeout"
  | "too_large"
  | "too_many_requests"
  | "topic_exists"
  | "topic_full"
  | "topic_name_collision"
  | "topic_not_found"
  | "unanswered"
  | "unauthenticated"
  | "unavailable"
  | "connection_failed" // No answer came.
  | "unexpected_answer" // It is not Dray's: a proxy's page, say.
  | (string & {});

interface ErrorDetails {
  status?: number;
  retryAfterMs?: number;
  cause?: unknown;
}

/** Every failure of a call, except an abort through its signal. */
export class DrayError extends Error {
  override name = "DrayError";
  readonly code: ErrorCode;
  /** The HTTP status, if the error is an answer. */
  readonly status: number | undefined;
  readonly retryAfterMs: number | undefined;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, "cause" in details ? { cause: details.cause } : undefined);
    this.code = code;
    this.status = details.status;
    this.retryAfterMs = details.retryAfterMs;
  }
}

/** A node could not be reached, or did not answer in time. */
export class ConnectionError extends DrayError {
  override name = "ConnectionError";
  /** False only if the request cannot have left. */
  readonly maybeSent: boolean;

  constructor(message: string, maybeSent: boolean, cause: unknown) {
    super("connection_failed", message, { cause });
    this.maybeSent = maybeSent;
  }
}

/** The change may or may not have been made. Its `cause` is the last try's error. */
export class OutcomeUnknownError extends DrayError {
  override name = "OutcomeUnknownError";

  constructor(cause: DrayError) {
    super("outcome_unknown", `the request may have taken effect: ${cause.message}`, { cause });
  }
}

/** Whether `error` is a `DrayError`, and has `code` if that is given. */
export function isDrayError(error: unknown, code?: ErrorCode): error is DrayError {
  return error instanceof DrayError && (code === undefined || error.code === code);
}

/** For a promise's `catch`: recovers from a failure with `code`, and passes on any other. */
export function onCode<T>(code: ErrorCode, recover: () => Promise<T>) {
  return (error: unknown) => (isDrayError(error, code) ? recover() : Promise.reject(error));
}

export function invalid(message: string): DrayError {
  return new DrayError("invalid_request", message);
}

// Only a proxy answers 504, and then it stands for a time-out.
const PASSING_STATUSES = new Set([408, 421, 429, 500, 502, 503, 504]);
const UNCERTAIN_STATUSES = new Set([500, 502, 504]);

/** Whether another try may fare better. */
export function isPassing(error: DrayError): boolean {
  return error instanceof ConnectionError || PASSING_STATUSES.has(error.status ?? 0);
}

/** Whether the try may have taken effect. */
export function isUncertain(error: DrayError): boolean {
  if (error instanceof ConnectionError) return error.maybeSent;
  // Only Dray's own 503 promises that nothing happened.
  if (error.status === 503 && error.code === "unexpected_answer") return true;
  return UNCERTAIN_STATUSES.has(error.status ?? 0) || error.code === "outcome_unknown";
}
