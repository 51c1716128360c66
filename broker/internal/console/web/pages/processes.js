// The workflows, and one of them with its graph and its instances.

import { call, get, session } from "../api.js";
import { h } from "../dom.js";
import { Feed } from "../feed.js";
import { age, count, date } from "../format.js";
import { askFirst } from "../parts/actions.js";
import { card, facts, heading, table } from "../parts/layout.js";
import { outline } from "../parts/outline.js";
import { Pager } from "../parts/pager.js";
import { placement } from "../parts/placement.js";
import { empty, loaded, missing } from "../parts/states.js";

export function processesPage() {
  /** @type {Pager<Process>} */
  const pager = new Pager("/processes", { limit: 200 });

  /** @param {List<Process>} page */
  function list({ items }) {
    if (!items.length) return empty("processes", "No processes yet", "Run belfry process deploy FILE.bpel.");
    const rows = table(items, (p) => p.name, [
      { title: "Process", kind: "wide", cell: (p) => h("a", { href: `#/processes/${p.name}` }, p.name) },
      { title: "Version", kind: "number", cell: (p) => count(p.version) },
      { title: "Agents", kind: "number", cell: (p) => count(p.agents.length) },
      { title: "Address", kind: "wide extra", cell: (p) => h("code", {}, p.address) },
    ]);
    return [rows, pager.buttons()];
  }
  return {
    view: () => [
      heading("Processes", "WS-BPEL workflows, each run by agents near its services."),
      h("div.card", {}, loaded(pager.feed, list)),
    ],
    leave: () => pager.feed.stop(),
  };
}

/** @typedef {{process: ProcessDetails, instances: List<ProcessInstance>, sla: SLAReport, progress?: Progress}} Shown */

/** @param {string} name */
export function processPage(name) {
  const path = `/processes/${name}`;
  let chosen = "";
  /** @type {Feed<Shown>} */
  const feed = new Feed(async () => {
    /** @type {[ProcessDetails, List<ProcessInstance>, SLAReport]} */
    const [process, instances, sla] = await Promise.all([get(path), get(`${path}/instances?limit=50`), get(`${path}/sla`)]);
    const id = (instances.items.find((i) => i.id === chosen) ?? instances.items[0])?.id;
    // It may end in between.
    return { process, instances, sla, progress: id && (await get(`${path}/instances/${id}`).catch(() => undefined)) };
  });

  /** @param {ProcessInstance} instance */
  function buttons({ id }) {
    const follow = () => {
      chosen = id;
      return feed.refresh();
    };
    const action = async () => {
      await call("DELETE", `${path}/instances/${id}`);
      await feed.refresh();
      return "Cancelled.";
    };
    const text = "It ends at once, without its handlers, and its callers get a fault.";
    const cancel = () => askFirst({ title: "End this instance?", text, verb: "End", action });
    return [
      h("button", { onclick: follow }, "Follow"),
      " ",
      session.account?.role === "admin" && h("button", { onclick: cancel }, "End"),
    ];
  }

  /** @param {Shown} shown */
  function running({ instances: { items, next }, progress }) {
    if (!items.length) return empty("processes", "None is running");
    const rows = table(items, (i) => i.id, [
      { title: "Instance", kind: "wide", cell: (i) => [identify(i), activities(i.id === progress?.id ? progress : i)] },
      { title: "Version", kind: "number extra", cell: (i) => count(i.version) },
      { title: "Age", kind: "number", cell: (i) => age(i.began_at) },
      { title: "Action", cell: buttons },
    ]);
    return [rows, next && h("p", {}, `These are the oldest. Run belfry process list ${name} for all.`)];
  }

  /** @param {Shown} shown */
  function body(shown) {
    const { process, progress } = shown;
    return [
      missing(process.unreached),
      card("Agents", progress && identify(progress), outline((progress ?? process).graph, progress)),
      card("Instances", null, running(shown)),
      placement(shown.sla),
      card("Deployment", null, deployment(process)),
      card("Mailboxes", null, mailboxes(process)),
    ];
  }
  return {
    view: () => [heading(name, h("a", { href: "#/processes" }, "← Processes")), loaded(feed, body)],
    leave: () => feed.stop(),
  };
}

/** @param {ProcessInstance} instance */
const identify = ({ id, correlations }) =>
  h(
    "code",
    { title: id },
    Object.entries(correlations)
      .map(([set, values]) => `${set}=${values}`)
      .join(", ") || `…${id.slice(-14)}`,
  );

/** @param {ProcessInstance} instance */
const activities = ({ active }) =>
  active.map((a) =>
    h("small.below", {}, `${a.name}, at ${a.agent} on ${a.node}`, a.last_error && `. Last error: ${a.last_error}`),
  );

/** @param {ProcessDetails} p */
const deployment = (p) =>
  facts({
    Address: h("code", {}, p.address),
    Version: `${p.version}, since ${date(p.deployed_at)}`,
    Node: p.node,
    Protocol: p.protocol,
    Instances: p.versions.map((v) => `${count(v.instances)} on version ${v.number}`).join(", "),
  });

/** @param {ProcessDetails} p */
const mailboxes = (p) =>
  table(p.mailboxes, (m) => m.id, [
    { title: "Agent", kind: "wide", cell: (m) => h("a", { href: `#/pullpoints/${m.id}` }, m.agent) },
    { title: "Node", cell: (m) => m.node },
    { title: "Instances", kind: "number", cell: (m) => count(m.kept) },
    { title: "Messages", kind: "number extra", cell: (m) => count(m.backlog) },
    { title: "Dead letters", kind: "number extra", cell: (m) => count(m.dead_letters) },
  ]);
