// The clusters, their nodes and heads, and the links between them.

import { get } from "../api.js";
import { h } from "../dom.js";
import { Feed } from "../feed.js";
import { bytes, count, millis, percent, sentence } from "../format.js";
import { drawing, linkTone, nodeState } from "../parts/drawing.js";
import { badge, card, heading, table } from "../parts/layout.js";
import { loaded } from "../parts/states.js";

/** @import { Link } from "../parts/drawing.js" */

export function mapPage() {
  /** @type {Feed<Topology>} */
  const feed = new Feed(() => get("/topology"));
  const settled = () => feed.value && (feed.value.settled ? badge("ok", "Settled") : badge("warning", "Not settled"));
  return {
    view: () => [heading("Map", "Clusters, their heads, and the links between them.", settled()), loaded(feed, map)],
    leave: () => feed.stop(),
  };
}

/** @param {Topology} topology */
function map({ clusters, manager }) {
  const links = linksOf(clusters);
  return [
    h("div.card.map", {}, drawing(clusters, links, manager.leader)),
    links.length > 0 && card("Links", null, linkTable(links)),
    card("Nodes", null, nodeTable(clusters, manager.leader)),
    card("Shards", null, shardTable(manager, clusters)),
  ];
}

/** Returns one for each pair: as the end sees it that thinks worse of it, with the traffic of both. @param {Cluster[]} clusters */
function linksOf(clusters) {
  /** @type {Map<string, Link>} */
  const pairs = new Map();
  for (const { name, paths, shards } of clusters) {
    for (const path of paths ?? []) {
      const theirs = clusters.find((c) => c.name === path.to)?.shards.map((s) => s.name);
      const waiting = shards.flatMap((s) => s.links ?? []).filter((l) => theirs?.includes(l.to));
      const pair = [name, path.to].sort().join(" ");
      const other = pairs.get(pair);
      const worse = other && (other.path.state !== "up" || path.state === "up") ? other : { from: name, path };
      pairs.set(pair, {
        from: worse.from,
        path: { ...worse.path, bytes_per_second: path.bytes_per_second + (other?.path.bytes_per_second ?? 0) },
        backlog: waiting.reduce((sum, l) => sum + l.backlog, other?.backlog ?? 0),
      });
    }
  }
  return [...pairs.values()];
}

/** @param {Path} path */
const wayOf = ({ reachable, via }) => (!reachable ? badge("error", "None") : via.length ? `via ${via.join(", ")}` : "direct");

/** @param {Link[]} links */
const linkTable = (links) =>
  table(links, (l) => `${l.from} ${l.path.to}`, [
    { title: "Between", cell: (l) => h("strong", {}, `${l.from} – ${l.path.to}`) },
    { title: "Direct link", cell: ({ path }) => badge(linkTone(path), sentence(path.state)) },
    { title: "Way", cell: ({ path }) => wayOf(path) },
    { title: "Round trip", kind: "number extra", cell: ({ path }) => (path.state === "up" ? millis(path.round_trip_ms) : "–") },
    { title: "Loss", kind: "number extra", cell: ({ path }) => percent(path.loss) },
    { title: "Traffic", kind: "number extra", cell: ({ path }) => `${bytes(path.bytes_per_second)}/s` },
    { title: "Backlog", kind: "number", cell: (l) => count(l.backlog) },
  ]);

/** @param {Cluster[]} clusters @param {string} manager */
function nodeTable(clusters, manager) {
  const rows = clusters.flatMap((cluster) => cluster.nodes.map((node) => ({ ...node, cluster })));
  return table(rows, (n) => n.name, [
    {
      title: "Node",
      cell: (n) => [
        h("strong", {}, n.name),
        n.name === n.cluster.head && badge("accent", "head"),
        n.name === manager && badge("accent", "manager"),
      ],
    },
    { title: "State", cell: (n) => badge(nodeState(n)[0], sentence(nodeState(n)[1])) },
    { title: "Cluster", cell: (n) => n.cluster.name },
    { title: "Address", kind: "extra", cell: (n) => h("code", {}, n.url) },
    { title: "Roles", kind: "extra", cell: (n) => n.roles.join(", ") },
    { title: "Requests/s", kind: "number extra", cell: (n) => (n.alive ? count(n.requests_per_second) : "–") },
  ]);
}

/** @param {Shard} shard */
function shardState({ leader, settled, degraded, problem }) {
  const [tone, text] = !leader
    ? ["error", "No leader"]
    : !settled
      ? ["warning", "Not settled"]
      : degraded
        ? ["warning", "Degraded"]
        : ["ok", "Settled"];
  return [badge(tone, text), problem && h("small.below", {}, sentence(problem))];
}

/** @param {Shard} shard */
const replicasOf = ({ replicas }) =>
  (replicas ?? []).map((r) => `${r.node}${!r.caught_up ? " (behind)" : r.voter ? "" : " (no vote)"}`).join(", ");

/** @param {Shard} manager @param {Cluster[]} clusters */
function shardTable(manager, clusters) {
  const others = clusters.flatMap((c) => c.shards.map((s) => ({ ...s, title: `${sentence(s.kind)} of ${s.owner ?? c.name}` })));
  return table([{ ...manager, title: "Manager" }, ...others], (s) => s.name, [
    { title: "Shard", cell: (s) => h("strong", {}, s.title) },
    { title: "State", cell: shardState },
    { title: "Leader", cell: (s) => s.leader || "–" },
    { title: "Replicas", kind: "extra", cell: replicasOf },
    { title: "Name", kind: "extra", cell: (s) => h("code", {}, s.name) },
  ]);
}
