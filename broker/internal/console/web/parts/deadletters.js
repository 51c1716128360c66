// The dead letters of one subscription or PullPoint.

import { call, mayChange, withQuery } from "../api.js";
import { h } from "../dom.js";
import { count, plural } from "../format.js";
import { act, askFirst } from "./actions.js";
import { card } from "./layout.js";
import { messageLine } from "./messages.js";
import { Pager } from "./pager.js";
import { empty, loaded } from "./states.js";

/** @import { Content } from "../dom.js" */

/** @param {string} mailbox Its path in the API. @param {() => void} changed */
export function deadLetters(mailbox, changed) {
  const path = `${mailbox}/dead-letters`;
  /** @type {Pager<Message>} */
  const pager = new Pager(path, { limit: 20 });

  /** @param {string} method @param {string} target @param {string | undefined} id Without it, all. */
  async function change(method, target, id) {
    const review = await call(method, withQuery(target, { id }));
    pager.feed.refresh();
    changed();
    return { letters: plural(review.count, "dead letter"), left: id ? 0 : review.left };
  }

  /** @param {string} [id] */
  function buttons(id) {
    const resend = () =>
      act(async () => {
        const { letters, left } = await change("POST", `${path}/resend`, id);
        return `Sending ${letters} again.${left ? ` That leaves ${count(left)}.` : ""}`;
      });
    const purge = () =>
      askFirst({
        title: id ? "Purge this dead letter?" : "Purge all these dead letters?",
        text: `${id ? "It" : "Those on every page"} will never be delivered. This cannot be undone.`,
        verb: "Purge",
        action: async () => `Purged ${(await change("DELETE", path, id)).letters}.`,
      });
    return (
      mayChange() && [
        h("button", { onclick: resend }, id ? "Send again" : "Send all again"),
        h("button.danger", { onclick: purge }, id ? "Purge…" : "Purge all…"),
      ]
    );
  }

  /** @param {List<Message>} letters */
  const list = ({ items }) =>
    items.length
      ? [
          h(
            "div",
            {},
            items.map((letter) => messageLine(letter, buttons(letter.id))),
          ),
          pager.buttons(),
        ]
      : empty("dead-letters", "No dead letters", "A message that the consumer rejects is kept here.");

  return {
    /** @param {Content} title */
    view: (title) => card(title, !!pager.feed.value?.items.length && buttons(), loaded(pager.feed, list)),
    leave: () => pager.feed.stop(),
  };
}
