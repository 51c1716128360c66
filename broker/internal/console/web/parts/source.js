// Adds a source, and says why if that does not work.

import { call, messageOf } from "../api.js";
import { h, redraw } from "../dom.js";
import { sentence } from "../format.js";
import { card, field, form, verbatim } from "./layout.js";
import { notice } from "./states.js";

/** @param {string} name @param {Record<string, string>} choices The label of each value. */
const select = (name, choices) =>
  h(
    "select",
    { name },
    Object.entries(choices).map(([value, label]) => h("option", { value }, label)),
  );

/** Returns the view of a form, and of how it has gone. @param {() => unknown} added */
export function sourceForm(added) {
  /** @type {{tone: "ok" | "error", text: string} | undefined} */
  let outcome;
  let trying = false;
  let count = 0;

  /** @param {Record<string, string>} values */
  async function add({ name, unsubscribe, ...terms }) {
    if (trying) return;
    [trying, outcome] = [true, undefined];
    redraw();
    try {
      await call("POST", "/sources", JSON.stringify({ ...terms, name: name.trim(), let_expire: unsubscribe === "never" }));
      outcome = { tone: "ok", text: `Following ${name.trim()}.` };
      count++;
      await added();
    } catch (error) {
      outcome = { tone: "error", text: sentence(messageOf(error)) };
    }
    trying = false;
    redraw();
  }

  // A new key empties the fields.
  const fields = () => [
    h(
      "div.inline.wraps",
      { key: `who ${count}` },
      field("Name", h("input.code", { name: "name", required: true, placeholder: "gate", ...verbatim })),
      field("Address", h("input.code", { name: "url", required: true, placeholder: "192.168.1.64", ...verbatim })),
      field("User", h("input.code", { name: "user", autocomplete: "off", ...verbatim })),
      field("Password", h("input", { name: "password", type: "password", autocomplete: "new-password" })),
    ),
    h(
      "div.inline.wraps",
      { key: `how ${count}` },
      field("Mode", select("mode", { "": "Pull, if it is a device", push: "Push" })),
      field("Its addresses", select("rewrite", { "": "As usual", all: "Rewrite, behind NAT", none: "Never rewrite" })),
      field("Unsubscribe", select("unsubscribe", { "": "When done", never: "Never" })),
      h("button", { "aria-disabled": trying && "true" }, trying ? "Trying…" : "Add"),
    ),
  ];
  return () =>
    card(
      "Add a source",
      h("small", {}, "It is added only if it works."),
      form(add, fields()),
      h("div.answer", { "aria-live": "polite" }, outcome && notice(outcome.tone, outcome.text)),
    );
}
