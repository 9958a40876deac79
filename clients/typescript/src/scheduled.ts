import { invalid } from "./errors.js";
import { ScheduledMessage, type WireMessage } from "./message.js";
import { type MessageOptions, messageQuery } from "./produce.js";
import type { CallOptions, Transport } from "./transport.js";
import { bytesOf, type Payload, payloadBytes, segment, topicPath } from "./wire.js";

export type ScheduleOptions = Omit<MessageOptions, "id" | "headerTypes"> & CallOptions;
export type ScheduledName = Pick<MessageOptions, "key"> & CallOptions;

/** Delayed messages, which their id and key name until they fall due. */
export class Scheduled {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Stores a message in place of any that waits under this name. */
  async put(topic: string, id: string, payload: Payload, options: ScheduleOptions): Promise<void> {
    await this.#transport.call({
      method: "PUT",
      path: pathOf(topic, id),
      query: messageQuery(options),
      headers: metaHeaders(options.headers),
      body: Buffer.from(payloadBytes(payload)),
      signal: options.signal,
      effect: "idempotent",
    });
  }

  /** Fails with `not_found` once the message is due. */
  async get(topic: string, id: string, options: ScheduledName = {}): Promise<ScheduledMessage> {
    const { body } = await this.#transport.call({
      method: "GET",
      path: pathOf(topic, id),
      query: { key: options.key, encoding: "base64" },
      signal: options.signal,
      effect: "harmless",
    });
    return new ScheduledMessage(body as WireMessage);
  }

  /** Fails with `not_found` once the message is due. */
  async cancel(topic: string, id: string, options: ScheduledName = {}): Promise<void> {
    await this.#transport.call({
      method: "DELETE",
      path: pathOf(topic, id),
      query: { key: options.key },
      signal: options.signal,
      effect: "idempotent",
      doneIf: "not_found",
    });
  }
}

function pathOf(topic: string, id: string): string {
  return `${topicPath(topic)}/scheduled/${segment(id)}`;
}

/** This route takes headers only as HTTP's own, so those that HTTP would alter are refused. */
function metaHeaders(headers: Record<string, string> = {}): Record<string, string> {
  const entries = Object.entries(headers).map(([name, value]) => {
    if (!/^[a-z0-9!#$%&'*+.^_`|~-]+$/.test(name) || /^ | $|\p{Cc}/u.test(value)) {
      throw invalid(
        `the header ${JSON.stringify(name)} cannot be scheduled: its name must be a lowercase ` +
          "token, and its value have no control characters and no space at either end",
      );
    }
    // fetch sends each character of a header as one byte.
    return [`x-dray-meta-${name}`, bytesOf(value).toString("latin1")];
  });
  return Object.fromEntries(entries);
}
