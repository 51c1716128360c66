// Everybody who has dead letters, and the letters of one of them.

import { get } from "../api.js";
import { h, redraw } from "../dom.js";
import { Feed } from "../feed.js";
import { count } from "../format.js";
import { deadLetters } from "../parts/deadletters.js";
import { badge, heading } from "../parts/layout.js";
import { nameOf, nouns } from "../parts/mailbox.js";
import { empty, loaded, missing } from "../parts/states.js";

/** @typedef {Mailbox & {kind: Kind, path: string}} Holder */

/** @type {Kind[]} */
const kinds = ["subscriptions", "pullpoints"];

/** @returns {Promise<List<Holder>>} */
async function allHolders() {
  /** @type {List<Mailbox>[]} */
  const lists = await Promise.all(kinds.map((kind) => get(`/${kind}?sort=trouble&limit=1000`)));
  const items = kinds.flatMap((kind, i) => lists[i].items.map((m) => ({ ...m, kind, path: `/${kind}/${m.id}` })));
  return {
    items: items.filter((m) => m.dead_letters).sort((a, b) => nameOf(a).localeCompare(nameOf(b))),
    unreached: lists[0].unreached,
  };
}

export function deadLettersPage() {
  /** @type {{path: string, letters: ReturnType<typeof deadLetters>} | undefined} */
  let chosen;
  const feed = new Feed(allHolders, 5000);

  /** @param {string} path */
  function choose(path) {
    if (chosen?.path !== path) {
      chosen?.letters.leave();
      chosen = { path, letters: deadLetters(path, () => feed.refresh()) };
      redraw();
    }
    return chosen.letters;
  }

  /** @param {List<Holder>} list */
  function both({ items: holders }) {
    const current = holders.find((m) => m.path === chosen?.path) ?? holders.at(0);
    if (!current)
      return h("div.card", {}, empty("ok", "No dead letters", "A message that a consumer rejects is kept, and shown here."));
    const buttons = holders.map((m) =>
      h(
        "button.quiet",
        { key: m.path, "aria-pressed": String(m === current), onclick: () => choose(m.path) },
        h("span", {}, h("strong", {}, nameOf(m)), h("small.below", {}, m.consumer ?? nouns[m.kind])),
        badge("warning", count(m.dead_letters)),
      ),
    );
    return h(
      "div.split",
      {},
      h("div.card.holders", { role: "group", "aria-label": "Whose dead letters" }, buttons),
      h("div", { key: current.path }, choose(current.path).view(h("a", { href: `#${current.path}` }, nameOf(current)))),
    );
  }

  return {
    view: () => [
      heading("Dead letters", "Messages that consumers have rejected, and why."),
      missing(feed.value?.unreached),
      loaded(feed, both),
    ],
    leave() {
      feed.stop();
      chosen?.letters.leave();
    },
  };
}
