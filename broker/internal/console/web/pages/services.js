// The web services, and one of them with its instances.

import { call, get, session } from "../api.js";
import { h } from "../dom.js";
import { Feed } from "../feed.js";
import { count, millis, pairs, plural, sentence, short } from "../format.js";
import { askFirst } from "../parts/actions.js";
import { badge, card, facts, heading, table, tile } from "../parts/layout.js";
import { Pager } from "../parts/pager.js";
import { empty, loaded, missing } from "../parts/states.js";

/** @param {Service} service */
function stateOf({ live, advertised }) {
  if (!live) return badge("error", "No live instance");
  return badge(live < advertised ? "warning" : "ok", `${live} of ${advertised} up`);
}

const hint = "Run belfry service advertise NAME URL.";

export function servicesPage() {
  /** @type {Pager<Service>} */
  const pager = new Pager("/services", { limit: 200 });

  /** @param {List<Service>} page */
  function list({ items }) {
    if (!items.length) return empty("services", "No services yet", hint);
    const rows = table(items, (s) => s.name, [
      { title: "Service", kind: "wide", cell: (s) => h("a", { href: `#/services/${s.name}` }, s.name) },
      { title: "Instances", cell: stateOf },
      { title: "Policy", kind: "extra", cell: (s) => s.terms.policy },
      { title: "Address", kind: "wide extra", cell: (s) => h("code", {}, s.address) },
    ]);
    return [rows, pager.buttons()];
  }
  return {
    view: () => [
      heading("Services", "SOAP services that any node takes calls for."),
      h("div.card", {}, loaded(pager.feed, list)),
    ],
    leave: () => pager.feed.stop(),
  };
}

/** @param {string} name */
export function servicePage(name) {
  /** @type {Feed<ServiceDetails>} */
  const feed = new Feed(() => get(`/services/${name}`));

  /** @param {Instance} instance */
  function withdrawButton({ id, owner, address }) {
    const action = async () => {
      await call("DELETE", `/instances/${id}`);
      await feed.refresh();
      return "Withdrawn.";
    };
    const text = `${address ?? id} gets no more calls, until it is advertised again.`;
    const onclick = () => askFirst({ title: "Withdraw this instance?", text, verb: "Withdraw", action });
    return (session.account?.role === "admin" || session.account?.name === owner) && h("button", { onclick }, "Withdraw");
  }

  /** @param {Instance[]} rows */
  const instances = (rows) =>
    table(rows, (i) => i.id, [
      { title: "Instance", kind: "wide", cell: whereIs },
      { title: "State", cell: (i) => badge(i.state === "up" ? "ok" : "error", sentence(i.state)) },
      { title: "Node", kind: "extra", cell: (i) => `${i.node} of ${i.cluster}` },
      { title: "In flight", kind: "number extra", cell: (i) => count(i.figures.in_flight) },
      { title: "Time", kind: "number extra", cell: (i) => (i.figures.call_ms ? millis(i.figures.call_ms) : "–") },
      { title: "Calls", kind: "number", cell: (i) => count(i.figures.calls) },
      { title: "Failed", kind: "number extra", cell: (i) => count(i.figures.failures) },
      { title: "Action", cell: withdrawButton },
    ]);

  /** @param {ServiceDetails} s */
  const body = (s) => [
    missing(s.unreached),
    tiles(s),
    card("Instances", null, s.instances.length ? instances(s.instances) : empty("warning", "None is advertised", hint)),
    card("Terms", null, terms(s)),
    s.mailboxes.length > 0 && card("Waiting calls and archives", null, mailboxes(s)),
  ];
  return {
    view: () => [
      heading(name, h("a", { href: "#/services" }, "← Services"), feed.value && stateOf(feed.value)),
      loaded(feed, body),
    ],
    leave: () => feed.stop(),
  };
}

/** @param {Instance} i */
const whereIs = (i) => [
  i.address ? h("code", {}, i.address) : "From a mailbox",
  h("small.below", {}, pairs(i.attributes).join(", ")),
  i.last_error && h("small.below", {}, `Last error: ${i.last_error}`),
];

/** @param {ServiceDetails} s */
function tiles({ live, advertised, instances, mailboxes }) {
  /** @template T @param {T[]} all @param {(item: T) => number} of */
  const sum = (all, of) => all.reduce((total, item) => total + of(item), 0);
  const queues = mailboxes.filter((m) => m.name.startsWith("calls:"));
  const dead = sum(queues, (m) => m.dead_letters);
  const failures = sum(instances, (i) => i.figures.failures);
  return h(
    "div.tiles",
    {},
    tile("Live instances", count(live), `of ${count(advertised)}`, { class: !live && "error" }),
    tile("Calls a second", short(sum(instances, (i) => i.figures.calls_per_second)), `${count(failures)} have failed`),
    tile("Waiting", count(sum(queues, (m) => m.backlog)), plural(dead, "dead letter"), { class: dead > 0 && "error" }),
  );
}

/** @param {Service} service */
const terms = ({ address, has_wsdl, operations, terms }) =>
  facts({
    Address: h("code", {}, address),
    WSDL: has_wsdl ? h("code", {}, `${address}?wsdl`) : "none",
    Operations: operations?.join(", "),
    Policy: terms.policy,
    "Time-out": terms.timeout,
    Idempotent: terms.idempotent?.join(", "),
    "Read-only": terms.read_only?.join(", "),
    "One-way": terms.one_way?.join(", "),
    Cached: pairs(terms.cache).join(", "),
    Via: terms.via?.join(" → "),
  });

/** @param {ServiceDetails} s */
const mailboxes = (s) =>
  table(s.mailboxes, (m) => m.id, [
    { title: "PullPoint", kind: "wide", cell: (m) => h("a", { href: `#/pullpoints/${m.id}` }, m.name) },
    { title: "Messages", kind: "number", cell: (m) => count(m.backlog) },
    { title: "Dead letters", kind: "number", cell: (m) => count(m.dead_letters) },
  ]);
