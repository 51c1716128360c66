// How subscriptions and PullPoints are named and judged, on every page.

import { sentence } from "../format.js";
import { badge } from "./layout.js";

export const nouns = { subscriptions: "Subscription", pullpoints: "PullPoint" };

/** @param {Mailbox} mailbox */
export const nameOf = ({ name, id }) => name || (id.length > 20 ? `${id.slice(0, 18)}…` : id);

/** @param {Mailbox} mailbox */
export function stateOf({ trouble, paused, failures }) {
  if (!trouble) return badge("ok", "Healthy");
  return [
    badge(failures && !paused ? "error" : "warning", sentence(trouble)),
    paused && trouble !== "paused" && badge("warning", "Paused"),
  ];
}
