// A line chart over time. The legend has the latest values, or those under the pointer.

import { h, redraw } from "../dom.js";
import { clock, duration } from "../format.js";
import { historyMs } from "../history.js";

/** @import { Sample } from "../history.js" */
/** @typedef {{name: string, colour: number, of: (sample: Sample) => number | undefined}} Series */
/** @typedef {{title: string, unit: string, series: Series[], format: (n: number) => string, top?: number}} Chart */

// A longer time between two samples is a gap in the line.
const gapMs = 15_000;

/** How far across the pointer is, from 0 to 1. All charts follow it. @type {number | undefined} */
let pointer;

/** @param {PointerEvent & {currentTarget: Element}} event */
function point(event) {
  const box = event.currentTarget.getBoundingClientRect();
  pointer = event.type === "pointerleave" ? undefined : (event.clientX - box.left) / box.width;
  redraw();
}

/** Returns a round number that is at least n, and whose half is whole. @param {number} n */
function ceiling(n) {
  const power = 10 ** Math.floor(Math.log10(Math.max(n, 2)));
  return power * ([2, 4, 6, 8].find((step) => step * power >= n) ?? 10);
}

/** Returns each unbroken run of a series. @param {Sample[]} samples @param {Series} series */
function runs(samples, series) {
  /** @type {{at: number, value: number}[][]} */
  const all = [];
  for (const sample of samples) {
    const value = series.of(sample);
    if (value === undefined) continue;
    if (sample.at - (all.at(-1)?.at(-1)?.at ?? 0) > gapMs) all.push([]);
    all.at(-1)?.push({ at: sample.at, value });
  }
  return all;
}

/** @param {Chart} chart @param {Sample[]} samples */
export function chart({ title, unit, series, format, top }, samples) {
  const end = samples.at(-1)?.at ?? 0;
  const span = [60_000, 120_000, 300_000].find((ms) => end - (samples[0]?.at ?? 0) <= ms) ?? historyMs;
  const most = top ?? ceiling(Math.max(0, ...series.flatMap((s) => samples.map((sample) => s.of(sample) ?? 0))));
  /** @param {number} at */
  const x = (at) => (100 - (100 * (end - at)) / span).toFixed(2);
  const pointed = pointer === undefined ? undefined : samples.find((s) => s.at >= end - span * (1 - (pointer ?? 1)));
  const read = pointed ?? samples.at(-1);

  const lines = series.toReversed().flatMap((s) =>
    runs(samples, s).map((run) => {
      const line = `M${run.map(({ at, value }) => `${x(at)},${(100 - (100 * value) / most).toFixed(2)}`).join("L")}h0`;
      const area = top === undefined && h("path.area", { d: `${line}V100H${x(run[0].at)}z` });
      return h(`g.colour${s.colour}`, {}, area, h("path.line", { d: line }));
    }),
  );
  const legend = series.map((s) => {
    const value = read && s.of(read);
    return h(`li.colour${s.colour}`, {}, h("span.muted", {}, s.name), h("strong", {}, value === undefined ? "–" : format(value)));
  });
  const plot = h(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", onpointermove: point, onpointerleave: point },
    h("path.grid", { d: "M0 0H100M0 50H100M0 100H100" }),
    pointed && h("path.cursor", { d: `M${x(pointed.at)} 0V100` }),
    lines,
  );
  return h(
    "section.card.chart",
    {},
    h("header", {}, h("h2", {}, title), h("small", {}, unit)),
    h(
      "div.plot",
      { "aria-hidden": "true" },
      h(
        "div.scale",
        {},
        [most, most / 2, 0].map((n) => h("small", {}, format(n))),
      ),
      plot,
      h("div.times", {}, h("small", {}, `${duration(span)} ago`), h("small", {}, pointed ? clock(pointed.at) : "now")),
    ),
    h("ul.legend", {}, legend),
  );
}
