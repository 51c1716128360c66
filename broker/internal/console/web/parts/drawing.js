// The map's picture: a box for each cluster, on a ring or in a column, and a line for each link between two.

import { h } from "../dom.js";
import { bytes, millis, short } from "../format.js";

/** @typedef {{from: string, path: Path, backlog: number}} Link */
/** @typedef {{x: number, y: number}} Point */

const box = { width: 224, header: 42, row: 26, mostRows: 7 };

/** @param {Member} node @returns {[tone: string, text: string]} */
export function nodeState(node) {
  if (!node.alive) return ["error", "down"];
  if (node.disk_full) return ["error", "disk full"];
  if (node.leaving || node.draining) return ["warning", node.leaving ? "leaving" : "drained"];
  return ["ok", "up"];
}

/** @param {Path} path */
export const linkTone = ({ state, reachable }) =>
  ({ up: "ok", suspected: "warning", down: "error" })[state] ?? (reachable ? "" : "error");

/** @param {string} text @param {number} most */
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** @param {Cluster} cluster */
const heightOf = ({ nodes }) => box.header + 12 + box.row * Math.min(Math.max(nodes.length, 1), box.mostRows);

/** @param {Cluster[]} clusters @returns {Point[]} */
function ring(clusters) {
  const n = clusters.length;
  if (n < 3) return clusters.map((_, i) => ({ x: i * 480, y: 0 }));
  const radius = 1 / Math.sin(Math.PI / n); // at which neighbours are 2 apart
  const tallest = Math.max(...clusters.map(heightOf));
  return clusters.map((_, i) => {
    const angle = (2 * Math.PI * (i - (n % 2 ? 0 : 0.5))) / n;
    return { x: (n < 5 ? 290 : 190) * radius * Math.sin(angle), y: -(tallest / 2 + 55) * radius * Math.cos(angle) };
  });
}

/** For a narrow screen. @param {Cluster[]} clusters @returns {Point[]} */
function column(clusters) {
  let top = 0;
  return clusters.map((cluster) => {
    const y = top + heightOf(cluster) / 2;
    top += heightOf(cluster) + 64;
    return { x: 0, y };
  });
}

/** @param {Cluster[]} clusters @param {Link[]} links @param {string} manager */
export function drawing(clusters, links, manager) {
  const narrow = innerWidth < 700;
  const centres = narrow ? column(clusters) : ring(clusters);
  const left = Math.min(...centres.map(({ x }) => x)) - box.width / 2 - 24;
  const top = Math.min(...centres.map(({ y }, i) => y - heightOf(clusters[i]) / 2)) - 24;
  const width = Math.max(...centres.map(({ x }) => x)) + box.width / 2 + (narrow ? 64 : 24) - left;
  const height = Math.max(...centres.map(({ y }, i) => y + heightOf(clusters[i]) / 2)) + 24 - top;
  /** @param {string} name */
  const index = (name) => clusters.findIndex((c) => c.name === name);
  const drawn = links
    .filter(({ path }) => index(path.to) >= 0 && !["none", "forbidden"].includes(path.state))
    .map((link) => {
      const [from, to] = [index(link.from), index(link.path.to)];
      const apart = Math.abs(from - to);
      if (narrow && apart > 1) return bow(link, centres[from], centres[to], apart / clusters.length);
      const across = apart > 1 && apart < clusters.length - 1;
      return line(link, centres[from], centres[to], across, clusters.length < 6);
    });
  return h(
    "svg.drawing",
    {
      viewBox: `${left} ${top} ${width} ${height}`,
      width,
      role: "img",
      "aria-label": "The clusters and their links, as in the tables below",
    },
    h(
      "g",
      {},
      drawn.map(({ stroke }) => stroke),
    ),
    h(
      "g",
      {},
      drawn.map(({ label }) => label),
    ),
    clusters.map((cluster, i) => clusterBox(cluster, centres[i], manager)),
  );
}

/**
 * A line across the ring has its label off the middle, where others cross it. In a crowd, only trouble has a label.
 * @param {Link} link @param {Point} a @param {Point} b @param {boolean} across @param {boolean} roomy
 */
function line({ from, path }, a, b, across, roomy) {
  const up = path.state === "up";
  const props = { key: `${from} ${path.to}`, class: linkTone(path) };
  const detour = path.via.length ? `via ${path.via.join(", ")}` : up && `${bytes(path.bytes_per_second)}/s`;
  const text = clipped([up ? millis(path.round_trip_ms) : path.state, detour].filter(Boolean).join(" · "), 26);
  const along = across ? 0.36 : 0.5;
  const width = 20 + 6.4 * text.length;
  const label = h(
    "g.label",
    { ...props, transform: `translate(${a.x + (b.x - a.x) * along} ${a.y + (b.y - a.y) * along})` },
    h("rect", { x: -width / 2, y: -12, width, height: 24, rx: 12 }),
    h("text", {}, text),
  );
  return { stroke: h("path.link", { ...props, d: `M${a.x} ${a.y}L${b.x} ${b.y}` }), label: (roomy || !up) && label };
}

/** It goes around the boxes of a column. @param {Link} link @param {Point} a @param {Point} b @param {number} reach Up to 1. */
function bow({ from, path }, a, b, reach) {
  const [edge, out] = [box.width / 2, box.width / 2 + 80 * reach];
  const d = `M${edge} ${a.y}C${out} ${a.y} ${out} ${b.y} ${edge} ${b.y}`;
  return { stroke: h("path.link", { key: `${from} ${path.to}`, class: linkTone(path), d }), label: null };
}

/** @param {Cluster} cluster @param {Point} centre @param {string} manager */
function clusterBox(cluster, centre, manager) {
  const height = heightOf(cluster);
  let { nodes } = cluster;
  if (nodes.length > box.mostRows) {
    /** @param {Member} node */
    const rank = (node) => (node.name === cluster.head ? 0 : nodeState(node)[0] === "ok" ? 2 : 1);
    nodes = nodes.toSorted((a, b) => rank(a) - rank(b)).slice(0, box.mostRows - 1);
  }
  const rest = cluster.lost
    ? "declared lost"
    : cluster.nodes.length > nodes.length && `and ${cluster.nodes.length - nodes.length} more`;
  /** @param {number} row */
  const y = (row) => box.header + 6 + box.row * (row + 0.5);
  return h(
    "g.cluster",
    {
      key: cluster.name,
      class: !cluster.head && "error",
      transform: `translate(${centre.x - box.width / 2} ${centre.y - height / 2})`,
    },
    h("rect.box", { width: box.width, height, rx: 12 }),
    h("path.rule", { d: `M1 ${box.header}H${box.width - 1}` }),
    h("text.name", { x: 14, y: box.header / 2 }, clipped(cluster.name, 16), h("title", {}, cluster.name)),
    h("text.aside", { x: box.width - 14, y: box.header / 2 }, cluster.head ? cluster.routing : "no head"),
    nodes.map((node, i) => nodeRow(node, y(i), node.name === cluster.head, node.name === manager)),
    rest && h("text.rest", { x: 14, y: y(nodes.length) }, rest),
  );
}

/** @param {Member} node @param {number} y @param {boolean} heads @param {boolean} manages */
function nodeRow(node, y, heads, manages) {
  const [tone, state] = nodeState(node);
  return h(
    "g.node",
    { key: node.name, class: tone, transform: `translate(0 ${y})` },
    h("title", {}, `${node.name}: ${state}${heads ? ", the cluster's head" : ""}${manages ? ", leads the manager" : ""}`),
    h("circle", { cx: 19, r: 4.5 }),
    h("text", { x: 32 }, clipped(node.name, heads ? 11 : 16), heads && h("tspan.head", { dx: 7 }, "HEAD")),
    h("text.aside", { x: box.width - 14 }, tone === "ok" ? `${short(node.requests_per_second)}/s` : state),
  );
}
