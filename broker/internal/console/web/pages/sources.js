// The cameras and other producers that the broker follows, and one of them with its properties.

import { call, get, mayChange } from "../api.js";
import { h } from "../dom.js";
import { Feed } from "../feed.js";
import { age, count, date, duration, pairs, sentence, until } from "../format.js";
import { act, askFirst } from "../parts/actions.js";
import { badge, card, facts, heading, table, tile } from "../parts/layout.js";
import { Pager } from "../parts/pager.js";
import { sourceForm } from "../parts/source.js";
import { empty, loaded, notice } from "../parts/states.js";

/** @type {Record<string, string>} */
const tones = { following: "ok", failing: "error", denied: "error", unknown: "warning" };

/** @param {Source} source */
const stateOf = ({ state }) => badge(tones[state] ?? "", sentence(state));

/** @param {Source} source */
const inTrouble = ({ state }) => tones[state] === "error";

/** @param {string | undefined} time */
const ago = (time) => (time ? `${age(time)} ago` : "never");

export function sourcesPage() {
  /** @type {Pager<Source>} */
  const pager = new Pager("/sources", { limit: 200 });
  const adding = sourceForm(() => pager.feed.refresh());

  /** @param {List<Source>} page */
  function list({ items }) {
    if (!items.length) return empty("sources", "No sources yet", "Add a camera here, or run belfry source add NAME URL.");
    /** @param {Source} s */
    const name = (s) => [h("a", { href: `#/sources/${s.name}` }, s.name), inTrouble(s) && h("small.below", {}, s.last_error)];
    const rows = table(items, (s) => s.name, [
      { title: "Source", kind: "wide", cell: name },
      { title: "State", cell: stateOf },
      { title: "Address", kind: "wide extra", cell: (s) => h("code", {}, s.url) },
      { title: "Last event", cell: (s) => ago(s.last_event_at) },
      { title: "Events", kind: "number extra", cell: (s) => count(s.events) },
    ]);
    return [rows, pager.buttons()];
  }
  return {
    view: () => [
      heading("Sources", "Cameras and other producers. The broker subscribes to each once, for everybody."),
      h("div.card", {}, loaded(pager.feed, list)),
      mayChange() && adding(),
    ],
    leave: () => pager.feed.stop(),
  };
}

/** @param {string} name */
export function sourcePage(name) {
  const path = `/sources/${name}`;
  /** @type {Feed<Source>} */
  const feed = new Feed(() => get(path));
  /** @type {Pager<SourceProperty>} */
  const properties = new Pager(`${path}/properties`, { limit: 200 });

  async function retry() {
    await call("PATCH", `${path}?no_check=true`, "{}");
    await feed.refresh();
    return "It is being tried again.";
  }

  async function remove() {
    await call("DELETE", path);
    location.hash = "#/sources";
    return `Deleted the source ${name}.`;
  }

  const question = { title: "Delete this source?", text: "The broker unsubscribes, and forgets its state.", verb: "Delete" };
  const tools = () => [
    feed.value && stateOf(feed.value),
    mayChange() && [
      h("button", { onclick: () => act(retry) }, "Try again"),
      h("button", { onclick: () => askFirst({ ...question, action: remove }) }, "Delete"),
    ],
  ];

  /** @param {List<SourceProperty>} page */
  const state = ({ items }) =>
    items.length ? [stateTable(items), properties.buttons()] : empty("sources", "None", "It has told of no property.");

  /** @param {Source} s */
  const body = (s) => [
    inTrouble(s) && notice("error", sentence(s.last_error ?? "")),
    tiles(s),
    card("Properties", null, loaded(properties.feed, state)),
    card("Details", null, details(s)),
  ];
  return {
    view: () => [heading(name, h("a", { href: "#/sources" }, "← Sources"), tools()), loaded(feed, body)],
    leave() {
      feed.stop();
      properties.feed.stop();
    },
  };
}

/** @param {Source} s */
const tiles = (s) =>
  h(
    "div.tiles",
    {},
    tile("Events", count(s.events), `${count(s.dropped)} dropped`, { class: s.dropped > 0 && "error" }),
    tile("Last event", ago(s.last_event_at), shortTopic(s.last_event_topic ?? "")),
    tile("Properties", count(s.properties), "replayed to each new client"),
  );

/** @param {string} topic */
const shortTopic = (topic) => topic.replace("{http://www.onvif.org/ver10/topics}", "");

/** @param {SourceProperty[]} rows */
const stateTable = (rows) =>
  table(rows, (p) => p.id, [
    { title: "Topic", kind: "wide", cell: (p) => h("code", {}, shortTopic(p.topic)) },
    { title: "Of", kind: "wide extra", cell: (p) => [...pairs(p.source), ...pairs(p.key)].join(", ") },
    { title: "State", kind: "wide", cell: (p) => pairs(p.data).join(", ") },
    { title: "Heard", kind: "extra", cell: (p) => ago(p.stored_at) },
  ]);

/** @param {Source} s */
const details = ({ clock_ahead_seconds: ahead, ...s }) =>
  facts({
    Address: h("code", {}, s.url),
    User: s.user,
    Kind: s.kind && `${s.kind === "onvif" ? "ONVIF device" : "WS-Notification producer"}, by ${s.by}`,
    "Clients connect to": h("code", {}, s.address),
    "Held by": s.node,
    "In this state since": s.since && date(s.since),
    "Next try": s.next_try_at && until(s.next_try_at),
    "Last error": s.last_error && `${s.last_error} (${ago(s.last_error_at)})`,
    "Its clock": ahead ? `${duration(Math.abs(ahead) * 1000)} ${ahead > 0 ? "ahead" : "behind"}` : undefined,
  });
