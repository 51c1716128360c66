// What is shown in place of data: that it is on its way, that there is none, or why it cannot be had.

import { messageOf, Refusal, session } from "../api.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { icon } from "./icons.js";

/** @import { Content } from "../dom.js" */
/** @import { Feed } from "../feed.js" */

/** @param {string} picture @param {string} title @param {Content} [hint] */
export const empty = (picture, title, hint) => h("div.empty", {}, icon(picture), h("strong", {}, title), h("p", {}, hint));

/** @param {"ok" | "warning" | "error"} tone @param {string} text */
export const notice = (tone, text) =>
  h("p.notice", { class: tone, role: tone === "error" ? "alert" : "status" }, icon(tone), h("span", {}, text));

/** Says that a list is not whole. @param {string[] | undefined} homes */
export const missing = (homes) =>
  !!homes?.length && notice("warning", `Some may be missing here, since these homes do not answer: ${homes.join(", ")}.`);

const loading = () => h("div.loading", { role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i"));

/**
 * Shows a feed's latest value, with a warning if that is out of date.
 * @template T @param {Feed<T> | undefined} feed @param {(value: T) => Content} view @returns {Content}
 */
export function loaded(feed, view) {
  if (!feed || (feed.value === undefined && !feed.error)) return loading();
  const { value, error } = feed;
  if (error instanceof Refusal && error.status === 404) return empty("warning", "It is not there", sentence(error.message));
  if (value === undefined) return empty("error", sentence(messageOf(error)), "The console keeps trying.");
  return [!!error && session.reachable && notice("warning", `This is out of date: ${messageOf(error)}`), view(value)];
}
