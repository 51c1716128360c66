// One subscription or PullPoint: all that says why its consumer has not had a message.

import { call, get, mayChange } from "../api.js";
import { h } from "../dom.js";
import { Feed } from "../feed.js";
import { age, bytes, count, date, plural, until } from "../format.js";
import { act } from "../parts/actions.js";
import { deadLetters } from "../parts/deadletters.js";
import { card, facts, heading, tile } from "../parts/layout.js";
import { nameOf, nouns, stateOf } from "../parts/mailbox.js";
import { messageLine } from "../parts/messages.js";
import { Pager } from "../parts/pager.js";
import { empty, loaded } from "../parts/states.js";
import { why } from "../parts/why.js";

/** @param {Kind} kind @param {string} id */
export function mailboxPage(kind, id) {
  const path = `/${kind}/${id}`;
  /** @type {Feed<Mailbox>} */
  const feed = new Feed(() => get(path));
  /** @type {Pager<Message>} */
  const waiting = new Pager(`${path}/messages`, { limit: 10 });
  const letters = deadLetters(path, () => feed.refresh());
  const inquiry = why(path);

  /** @param {Mailbox} mailbox */
  function pauseButton({ paused }) {
    const toggle = async () => {
      await call("PATCH", path, JSON.stringify({ paused: !paused }));
      await feed.refresh();
      return paused ? "Resumed." : "Paused. Messages wait until it is resumed.";
    };
    return h("button", { class: paused && "primary", onclick: () => act(toggle) }, paused ? "Resume" : "Pause");
  }

  /** @param {List<Message>} page */
  const messages = ({ items }) =>
    items.length
      ? [
          h(
            "div",
            {},
            items.map((m) => messageLine(m)),
          ),
          waiting.buttons(),
        ]
      : empty("ok", "Nothing waits here");

  /** @param {Mailbox} m */
  const body = (m) => [
    tiles(m),
    !!m.failures && failure(m),
    card("Details", null, details(m)),
    kind === "subscriptions" && inquiry(),
    card("Waiting messages", null, loaded(waiting.feed, messages)),
    letters.view("Dead letters"),
  ];

  function view() {
    const m = feed.value;
    const tools = m && [stateOf(m), kind === "subscriptions" && mayChange() && pauseButton(m)];
    return [heading(m ? nameOf(m) : nouns[kind], h("a", { href: `#/${kind}` }, `← ${nouns[kind]}s`), tools), loaded(feed, body)];
  }

  function leave() {
    feed.stop();
    waiting.feed.stop();
    letters.leave();
  }
  return { view, leave };
}

/** @param {Mailbox} m */
function tiles(m) {
  const lost = m.expired + m.evicted;
  return h(
    "div.tiles",
    {},
    tile("Backlog", count(m.backlog), bytes(m.backlog_bytes)),
    tile("Oldest", m.oldest_at ? age(m.oldest_at) : "–", m.oldest_at ? date(m.oldest_at) : "nothing waits"),
    tile("Delivered", count(m.delivered), `${count(m.late)} of them late`),
    tile("Lost", count(lost), `${count(m.expired)} expired, ${count(m.evicted)} evicted`, { class: lost > 0 && "error" }),
  );
}

/** @param {Mailbox} m */
const failure = (m) =>
  h(
    "section.card.failure",
    {},
    h("header", {}, h("h2", {}, "Deliveries are failing")),
    facts({
      "Last error": m.last_error && h("code", {}, m.last_error),
      Failing: `${plural(m.failures ?? 0, "time")} in a row${m.failing_since ? `, for ${age(m.failing_since)}` : ""}`,
      "Next retry": m.next_retry_at ? until(m.next_retry_at) : "now",
    }),
  );

/** @param {Mailbox} m */
function details(m) {
  /** @param {string[] | undefined} texts */
  const codes = (texts) => !!texts?.length && texts.map((text) => h("code.below", {}, text));
  const pullPoint = m.pullpoint && [h("a", { href: `#/pullpoints/${m.pullpoint}` }, "A PullPoint"), ", where its messages wait"];
  return facts({
    Consumer: pullPoint || (m.consumer && h("code", {}, m.consumer)),
    Topics: m.consumer && (codes(m.topics) || "all"),
    Subtopics: m.include_subtopics && "included",
    Filters: codes(m.filters),
    Format: m.format && (m.format === "soap" ? "SOAP" : "CloudEvents"),
    Unconfirmed: !!m.unreached?.length && `These shards do not route by it yet: ${m.unreached.join(", ")}`,
    Withheld: !!m.withheld && `${plural(m.withheld, "message")} that the owner may not read`,
    "Last error": !m.failures && m.last_error && h("code", {}, m.last_error),
    Owner: m.owner,
    Created: date(m.created_at),
    Ends: m.ends_at ? `${date(m.ends_at)} (${until(m.ends_at)})` : "never",
    Id: h("code", {}, m.id),
    Address: m.address && h("code", {}, m.address),
  });
}
