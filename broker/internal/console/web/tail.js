import { messageOf, Refusal, send, withQuery } from "./api.js";
import { redraw } from "./dom.js";
import { eventsOf } from "./events.js";
import { abridged } from "./parts/messages.js";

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
    this.#follow(withQuery("/events", { topics }));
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
        this.#become("following");
        for await (const { event, data } of eventsOf(response)) if (event === "message") this.#add(JSON.parse(data));
      } catch (error) {
        if (error instanceof Refusal && error.status >= 400 && error.status < 500)
          return this.#become("stopped", messageOf(error));
      }
      if (signal.aborted) return;
      this.#become("reconnecting", "The stream has been broken, so some messages may be missing here.");
      await new Promise((resolve) => setTimeout(resolve, retryMs));
    }
  }

  /** @param {CloudEvent} event */
  #add({ id, subject, time, data }) {
    const payload = abridged(typeof data === "string" ? data : (JSON.stringify(data, null, 2) ?? ""));
    this.messages = [
      { id, topic: subject, stored_at: time ?? new Date().toISOString(), payload },
      ...this.messages.slice(0, mostKept - 1),
    ];
    this.count++;
    redraw();
  }
}
