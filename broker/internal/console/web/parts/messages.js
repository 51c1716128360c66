// Messages, wherever they are listed: a line each, which opens to show the payload.

import { h } from "../dom.js";
import { clock, count, date } from "../format.js";
import { icon } from "./icons.js";
import { badge, facts } from "./layout.js";

/** @import { Content } from "../dom.js" */

const mostShown = 20_000;

/** Keeps a payload from swamping the page. @param {string} payload */
export function abridged(payload) {
  const more = payload.length - mostShown;
  return more > 100 ? `${payload.slice(0, mostShown)}\n… and ${count(more)} more characters` : payload;
}

/** Leaves out declarations of namespaces, which would fill the line. @param {string} payload */
const gist = (payload) =>
  payload
    .slice(0, 4000)
    .replace(/\sxmlns(:[\w.-]+)?="[^"]*"/g, "")
    .slice(0, 200);

/** @param {Message} message @param {Content} [tools] */
export function messageLine({ id, topic, payload, reason, ...message }, tools) {
  const time = message.rejected_at ?? message.stored_at;
  return h(
    "details.message",
    { key: id },
    h(
      "summary",
      {},
      icon("chevron"),
      h("time.muted", { datetime: time }, time && clock(time)),
      h("code.topic", {}, topic || "no topic"),
      h("span.gist", { class: reason ? "reason" : "code" }, reason ?? gist(payload ?? "")),
      message.class && badge("", message.class),
    ),
    h(
      "div.opened",
      {},
      facts({ Id: h("code", {}, id), Topic: topic && h("code", {}, topic), Time: time && date(time), Reason: reason }),
      payload === undefined
        ? h("p.muted", {}, "This account may not read the payload.")
        : h("pre", { tabindex: 0 }, abridged(payload)),
      tools && h("div.buttons", {}, tools),
    ),
  );
}
