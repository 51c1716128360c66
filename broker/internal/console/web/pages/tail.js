// Messages as they come, and a form that publishes one.

import { call, mayChange, withQuery } from "../api.js";
import { h, redraw } from "../dom.js";
import { plural, sentence } from "../format.js";
import { act } from "../parts/actions.js";
import { badge, card, field, form, heading, verbatim } from "../parts/layout.js";
import { messageLine } from "../parts/messages.js";
import { empty, notice } from "../parts/states.js";
import { mostKept, Tail } from "../tail.js";

/** @import { Place } from "../routes.js" */

const tones = { connecting: "", following: "ok", reconnecting: "warning", stopped: "" };
const formats = { Text: "text/plain; charset=utf-8", JSON: "application/json", XML: "application/xml; charset=utf-8" };

/** @param {Place} place */
export function tailPage({ query }) {
  const topics = query.get("topics") ?? "";
  // Following all of a busy overlay would draw every message to this node, so that takes a click.
  let tail = topics ? new Tail(topics) : undefined;
  /** What stays on show while the user reads. @type {Message[] | undefined} */
  let held;

  /** @param {Record<string, string>} values */
  function follow(values) {
    tail?.stop();
    tail = new Tail(values.topics.trim());
    hold(false);
  }

  /** @param {boolean} on */
  function hold(on) {
    held = on ? (held ?? tail?.messages) : undefined;
    redraw();
  }

  /** @param {Tail} tail */
  function messages({ state, trouble, messages }) {
    const lines = (held ?? messages).map((message) => messageLine(message));
    const hint = state === "following" && "They show here as they are published.";
    return [
      trouble && notice(state === "stopped" ? "error" : "warning", sentence(trouble)),
      lines.length ? h("div", { onclick: () => hold(true) }, lines) : empty("tail", "No messages yet", hint),
      lines.length === mostKept && h("footer.muted", {}, `Only the latest ${mostKept} are kept.`),
    ];
  }

  function stream() {
    const running = tail && tail.state !== "stopped";
    return card(
      [tail?.count ? plural(tail.count, "message") : "Messages", tail && badge(tones[tail.state], sentence(tail.state))],
      running && [
        h("button", { class: held && "primary", onclick: () => hold(!held) }, held ? "Show the latest" : "Hold still"),
        h("button", { onclick: () => tail?.stop() }, "Stop"),
      ],
      form(
        follow,
        h(
          "div.inline",
          {},
          field("Topics", h("input.code", { name: "topics", value: topics, placeholder: "{urn:shop}orders//.", ...verbatim })),
          h("button.primary", {}, "Follow"),
        ),
      ),
      tail
        ? messages(tail)
        : empty("tail", "Nothing is being followed", "Name a topic or a pattern, or leave the field empty for all."),
    );
  }

  return {
    view: () => [
      heading("Live tail", "Watch messages go by. No consumer misses any because of it."),
      h("div", { class: mayChange() && "split reversed" }, stream(), mayChange() && publisher(query.get("topic") ?? "")),
    ],
    leave: () => tail?.stop(),
  };
}

/** @param {string} topic */
function publisher(topic) {
  /** @param {Record<string, string>} values */
  const publish = ({ topic, format, payload }) =>
    act(async () => {
      await call("POST", withQuery("/publish", { topic: topic.trim() }), payload, format);
      return `Published on ${topic.trim()}.`;
    });
  const options = Object.entries(formats).map(([name, value]) => h("option", { value }, name));
  return card(
    "Publish a test message",
    null,
    form(
      publish,
      field(
        "Topic",
        h("input.code", { name: "topic", value: topic, required: true, placeholder: "{urn:shop}orders/created", ...verbatim }),
      ),
      field("Format", h("select", { name: "format" }, options)),
      field(
        "Payload",
        h("textarea.code", { name: "payload", rows: 6, required: true, ...verbatim }),
        "It is a real message: every subscriber to the topic gets it.",
      ),
      h("button.primary", {}, "Publish"),
    ),
  );
}
