// Changing things: asking first, and saying how it went.

import { messageOf } from "../api.js";
import { h, redraw } from "../dom.js";
import { sentence } from "../format.js";
import { notice } from "./states.js";

/** @type {{tone: "ok" | "error", text: string} | undefined} */
let outcome;
let fading = 0;
let busy = false;

/** Carries out one action at a time, so a double click is one. A failure stays on show. @param {() => Promise<string>} action */
export async function act(action) {
  if (busy) return;
  busy = true;
  clearTimeout(fading);
  try {
    outcome = { tone: "ok", text: await action() };
    fading = setTimeout(dismiss, 6000);
  } catch (error) {
    outcome = { tone: "error", text: sentence(messageOf(error)) };
  }
  busy = false;
  redraw();
}

function dismiss() {
  outcome = undefined;
  redraw();
}

export const toast = () =>
  h(
    "div.toast",
    { "aria-live": "polite" },
    outcome && [notice(outcome.tone, outcome.text), h("button.quiet", { onclick: dismiss }, "Close")],
  );

/** @typedef {{title: string, text: string, verb: string, action: () => Promise<string>}} Question */
/** @type {Question | undefined} */
let question;

/** Acts only once the user has agreed. @param {Question} asked */
export function askFirst(asked) {
  question = asked;
  dispatchEvent(new Event("redraw")); // now, since the dialog must have its buttons when it opens
  document.querySelector("dialog")?.showModal();
}

const closeDialog = () => document.querySelector("dialog")?.close();

export function confirmation() {
  const agree = () => {
    closeDialog();
    if (question) act(question.action);
  };
  return h(
    "dialog",
    { "aria-labelledby": "question" },
    question && [
      h("h2", { id: "question" }, question.title),
      h("p", {}, question.text),
      h(
        "div.buttons",
        {},
        h("button", { onclick: closeDialog }, "Cancel"),
        h("button.danger.primary", { onclick: agree }, question.verb),
      ),
    ],
  );
}

/** What was asked or said on one page does not follow to the next. */
export function forgetActions() {
  closeDialog();
  question = outcome = undefined;
}
