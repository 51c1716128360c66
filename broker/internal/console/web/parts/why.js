// Asks the broker why a subscription's consumer has not had a message.

import { call, messageOf } from "../api.js";
import { h, redraw } from "../dom.js";
import { sentence } from "../format.js";
import { card, field, finding, form, verbatim } from "./layout.js";
import { notice } from "./states.js";

/** Returns the view of a form, and of its latest answer. @param {string} subscription Its path in the API. */
export function why(subscription) {
  /** @type {Explanation | string | undefined} */
  let answer;

  /** @param {Record<string, string>} values */
  async function ask({ topic, id, payload }) {
    const question = JSON.stringify({ topic: topic.trim(), message_id: id.trim(), payload });
    answer = await call("POST", `${subscription}/why`, question).catch(messageOf);
    redraw();
  }

  return () =>
    card(
      "Is a message missing?",
      h("small", {}, "Give what you know of it. Nothing is sent."),
      form(
        ask,
        h(
          "div.inline.wraps",
          {},
          field("Its topic", h("input.code", { name: "topic", ...verbatim })),
          field("Its id", h("input.code", { name: "id", ...verbatim })),
          field("Its payload", h("input.code", { name: "payload", ...verbatim })),
          h("button", {}, "Find out why"),
        ),
      ),
      h(
        "div.answer",
        { "aria-live": "polite" },
        typeof answer === "string" ? notice("error", sentence(answer)) : answer && findings(answer),
      ),
    );
}

/** @param {Explanation} explanation */
const findings = ({ reasons, notes }) =>
  h(
    "ul.problems",
    {},
    reasons?.length
      ? reasons.map((r) => finding("warning", r.detail, r.advice))
      : finding("ok", "Nothing here holds such a message back."),
    notes?.map((note) => h("li.muted", {}, sentence(note))),
  );
