// The list of subscriptions, or of PullPoints.

import { h, redraw } from "../dom.js";
import { age, count } from "../format.js";
import { heading, table } from "../parts/layout.js";
import { nameOf, nouns, stateOf } from "../parts/mailbox.js";
import { Pager } from "../parts/pager.js";
import { empty, loaded, missing } from "../parts/states.js";

const limit = 200;

const words = {
  subscriptions: {
    about: "Consumers that the broker sends to.",
    hint: "Make one with Subscribe, or with POST /api/v1/subscriptions.",
  },
  pullpoints: { about: "Mailboxes that consumers fetch from.", hint: "Make one with CreatePullPoint, or run belfry sub." },
};

/** @param {Kind} kind */
export function mailboxesPage(kind) {
  /** @type {Pager<Mailbox>} */
  let pager = new Pager(`/${kind}`, { limit, sort: "trouble" });
  let sort = "trouble";
  let wanted = "";

  /** @param {{target: HTMLSelectElement}} event */
  function order({ target }) {
    sort = target.value;
    pager.feed.stop();
    pager = new Pager(`/${kind}`, { limit, sort });
    redraw();
  }

  /** @param {{target: HTMLInputElement}} event */
  function find({ target }) {
    wanted = target.value.trim().toLowerCase();
    redraw();
  }

  /** @param {List<Mailbox>} page */
  function list({ items }) {
    if (!items.length) return empty(kind, `No ${kind === "pullpoints" ? "PullPoints" : kind} yet`, words[kind].hint);
    const found = items.filter((m) => [m.id, m.name, m.owner, m.consumer, m.topics].join(" ").toLowerCase().includes(wanted));
    return [
      found.length ? mailboxTable(kind, found) : empty(kind, "Nothing on this page matches"),
      sort && items.length === limit
        ? h("footer.muted", {}, `These are the worst ${limit}. Choose "All, by id" for the others.`)
        : pager.buttons(),
    ];
  }

  const tools = () => [
    h("input", { type: "search", placeholder: "Filter this page", "aria-label": "Filter this page", oninput: find }),
    h(
      "select",
      { "aria-label": "Order", onchange: order },
      h("option", { value: "trouble" }, "Worst first"),
      h("option", { value: "" }, "All, by id"),
    ),
  ];
  return {
    view: () => [
      heading(`${nouns[kind]}s`, words[kind].about, tools()),
      missing(pager.feed.value?.unreached),
      h("div.card", {}, loaded(pager.feed, list)),
    ],
    leave: () => pager.feed.stop(),
  };
}

/** @param {Kind} kind @param {Mailbox[]} rows */
function mailboxTable(kind, rows) {
  /** @param {Mailbox} m */
  const title = (m) => [
    h("a", { href: `#/${kind}/${m.id}` }, nameOf(m)),
    h("small.below", {}, m.pullpoint ? "to a PullPoint" : m.consumer),
  ];
  return table(rows, (m) => m.id, [
    { title: nouns[kind], kind: "wide", cell: title },
    { title: "State", cell: stateOf },
    kind === "subscriptions"
      ? { title: "Topics", kind: "wide extra", cell: (m) => (m.topics?.length ? h("code", {}, m.topics.join(", ")) : "all") }
      : { title: "Owner", kind: "extra", cell: (m) => m.owner },
    { title: "Backlog", kind: "number", cell: (m) => count(m.backlog) },
    { title: "Oldest", kind: "number extra", cell: (m) => (m.oldest_at ? age(m.oldest_at) : "–") },
    { title: "Dead letters", kind: "number extra", cell: (m) => count(m.dead_letters) },
    { title: "Delivered", kind: "number extra", cell: (m) => count(m.delivered) },
  ]);
}
