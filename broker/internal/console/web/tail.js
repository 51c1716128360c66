import { messageOf, Refusal, send, withQuery } from "./api.js";
import { redraw } from "./dom.js";
import { eventsOf } from "./events.js";
import { abridged } from "./parts/messages.js";

/** @import { ServerEvent } from "./events.js" */

export const mostKept = 200;
const retryMs = 2000;

/** A Tail follows some topics until it is stopped or refused, and keeps their latest messages, the newest first. */
export class Tail {
  /** @type {Message[]} */
  messages = [];
  count = 0;
  /** @type {"connecting" | "following" | "reconnecting" | "stopped"} */
  state = "connecting";
  /** Why it has stopped, or that it may have missed something. */
  trouble = "";
  #stopper = new AbortController();

  /** @param {string} topics */
  constructor(topics) {
    this.#follow(withQuery("/events", { topics, resume: "0s" }));
  }

  stop() {
    this.#stopper.abort();
    this.#become("stopped");
  }

  /** @param {Tail["state"]} state */
  #become(state, trouble = this.trouble) {
    Object.assign(this, { state, trouble });
    redraw();
  }

  /** @param {string} path */
  async #follow(path) {
    const { signal } = this.#stopper;
    while (!signal.aborted) {
      try {
        const response = await send(path, { signal, headers: { Accept: "text/event-stream" } });
        for await (const event of eventsOf(response)) this.#take(event);
      } catch (error) {
        const final = error instanceof Refusal && error.status >= 400 && error.status < 500;
        if (final) return this.#become("stopped", messageOf(error));
      }
      if (signal.aborted) return;
      this.#become("reconnecting", "The stream has been broken, so some messages may be missing here.");
      await new Promise((resolve) => setTimeout(resolve, retryMs));
    }
  }

  /** @param {ServerEvent} event */
  #take({ event, data }) {
    if (event === "ready") this.#become("following");
    if (event === "lost") this.#become(this.state, "Messages have come faster than they were read, and some are missing here.");
    if (event !== "message") return;
    const message = messageIn(JSON.parse(data, exactly));
    this.messages = [message, ...this.messages.slice(0, mostKept - 1)];
    this.count++;
    redraw();
  }
}

/**
 * Keeps a number as it was written, where the browser can, since a long id would be shown rounded.
 * @param {string} _key @param {unknown} value @param {{source?: string}} [context]
 */
const exactly = (_key, value, context) =>
  typeof value === "number" && context ? Reflect.get(JSON, "rawJSON")(context.source) : value;

/** @param {CloudEvent} event @returns {Message} */
function messageIn({ id, time, belfryid, belfrytopic, belfryclass, data, data_base64 }) {
  const payload =
    typeof data === "string" ? data : (JSON.stringify(data, null, 2) ?? (data_base64 && `In Base64: ${data_base64}`) ?? "");
  return { id: belfryid ?? id, topic: belfrytopic, class: belfryclass, stored_at: time, payload: abridged(payload) };
}
