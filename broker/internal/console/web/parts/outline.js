// The graph of a process's agents, as the broker has laid it out, and how far one instance is in it.

import { h } from "../dom.js";

const [boxWidth, boxHeight] = [150, 48];

/** @typedef {Outline["stations"][number]} Station */

/** @param {Spot} at @param {number} below @param {string} kind @param {string} words */
const text = ({ x, y }, below, kind, words) =>
  h("text", { x, y: y + below, class: kind }, words.length > 22 ? `${words.slice(0, 21)}…` : words);

/** @param {Station} station @param {Progress} [progress] */
function stateOf({ activity, role, agent }, progress) {
  if (!progress) return "";
  const active = progress.active.some((a) => a.id === activity && a.agent === agent);
  if (active) return { start: "done", end: "" }[role] ?? "running";
  return progress.done.includes(activity) ? "done" : "";
}

/** @param {Outline["edges"][number]} edge */
const line = ({ data, points }) =>
  h("path", { d: `M${points.map(({ x, y }) => `${x} ${y}`).join("L")}m-7 -4l7 4l-7 4`, class: !data.length && "control" });

/** @param {Outline["edges"][number]} edge */
const label = ({ data, protocol, modified, caption }) => [
  text(caption, -5, "note", data.join(", ")),
  text(caption, 14, "note", modified ? "direct, modified" : (protocol ?? "")),
];

/** @param {Outline} graph @param {Progress} [progress] */
export function outline({ size, stations, edges, joins }, progress) {
  const boxes = stations.map((station, n) => {
    const [{ x, y }, state] = [station.corner, stateOf(station, progress)];
    const top = { x: x + boxWidth / 2, y };
    const classes = joins.filter((j) => j.station === n).map((j) => j.class.replace("alpha", "α").replace("beta", "β"));
    return h(
      "g",
      { class: state },
      h("title", {}, `${station.agent}: ${station.name}, line ${station.line}`),
      h("rect", { x, y, width: boxWidth, height: boxHeight, rx: 8 }),
      text(top, 20, "agent", station.agent),
      text(top, 38, "", station.name),
      text(top, -7, "", [...new Set(classes)].sort().join(" ")),
      text(top, boxHeight + 15, "state", state),
    );
  });
  const picture = { viewBox: `0 0 ${size.x} ${size.y}`, width: size.x, height: size.y };
  const drawing = h("svg", picture, edges.map(line), edges.map(label), boxes);
  return h("div.outline", { tabindex: 0, role: "group", "aria-label": "The agents, and what they send each other" }, drawing);
}
