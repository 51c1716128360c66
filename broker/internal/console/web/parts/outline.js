// The graph of a process's agents, and how far one instance is in it.

import { h } from "../dom.js";

const [boxWidth, boxHeight, columnWidth, rowHeight, margin] = [160, 48, 290, 104, 28];

/** @typedef {Outline["stations"][number]} Station */

/** @param {Station} station */
const corner = ({ column, row }) => ({ x: margin / 2 + column * columnWidth, y: margin + row * rowHeight });

/** @param {number} x @param {number} y @param {string} kind @param {string} words */
const text = (x, y, kind, words) => h("text", { x, y, class: kind }, words.length > 24 ? `${words.slice(0, 23)}…` : words);

/** @param {Station} station @param {Progress} [progress] */
function stateOf({ activity, role }, progress) {
  if (!progress) return "";
  const active = progress.active.some(
    (a) => a.id === activity && (role === "call") === (a.agent !== progress.graph.stations[0].agent),
  );
  if (role === "call" && active) return "running";
  return (role === "start" && active) || (progress.done.includes(activity) && (role === "call" || !active)) ? "done" : "";
}

/** @param {Outline} graph @param {Outline["edges"][number]} edge */
function arrow({ stations }, { from, to, data, protocol, modified }) {
  const [start, end] = [corner(stations[from]), corner(stations[to])];
  const [x1, y1, x2, y2] = [start.x + boxWidth, start.y + boxHeight / 2, end.x, end.y + boxHeight / 2];
  const bend =
    stations[to].column === stations[from].column + 1 ? 0 : 40 + 16 * Math.abs(stations[to].column - stations[from].column);
  const [x, y] = [(x1 + x2) / 2, (y1 + y2) / 2 + (bend * 3) / 4];
  const d = `M${x1} ${y1}C${x1 + 50} ${y1 + bend} ${x2 - 50} ${y2 + bend} ${x2} ${y2}m-7 -4l7 4l-7 4`;
  return h(
    "g",
    {},
    h("path", { d, class: !data.length && "control" }),
    text(x, y - 5, "note", data.join(", ")),
    text(x, y + 13, "note", modified ? "direct, modified" : (protocol ?? "")),
  );
}

/** @param {Outline} graph @param {Progress} [progress] */
export function outline(graph, progress) {
  const corners = graph.stations.map(corner);
  const width = Math.max(...corners.map((c) => c.x)) + boxWidth + margin;
  const height = Math.max(...corners.map((c) => c.y)) + rowHeight + margin;
  const boxes = graph.stations.map((station, n) => {
    const [{ x, y }, state] = [corners[n], stateOf(station, progress)];
    const classes = new Set(graph.joins.filter((j) => j.station === n).map((j) => j.class));
    return h(
      "g.station",
      { class: state },
      h("title", {}, `${station.agent}: ${station.name}, line ${station.line}`),
      h("rect", { x, y, width: boxWidth, height: boxHeight, rx: 8 }),
      text(x + boxWidth / 2, y + 20, "agent", station.agent),
      text(x + boxWidth / 2, y + 38, "note", state ? `${station.name}: ${state}` : station.name),
      text(x + boxWidth / 2, y - 7, "note", [...classes].sort().join(", ")),
    );
  });
  const drawing = h(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width, height },
    graph.edges.map((e) => arrow(graph, e)),
    boxes,
  );
  return h("div.outline", { tabindex: 0, role: "group", "aria-label": "The agents, and what they send each other" }, drawing);
}
