// What is wrong, and how messages flow.

import { messageOf, session } from "../api.js";
import { h } from "../dom.js";
import { count, percent, plural, short } from "../format.js";
import { overlay } from "../overlay.js";
import { chart } from "../parts/chart.js";
import { icon } from "../parts/icons.js";
import { card, finding, heading, tile } from "../parts/layout.js";
import { loaded, notice } from "../parts/states.js";

/** @import { Sample } from "../history.js" */

// So many problems leave room for the charts.
const mostOpen = 4;

export function overviewPage() {
  const view = () => [
    heading("Overview", [
      "The whole overlay, as it is now.",
      overlay.status?.value && ` Belfry ${overlay.status.value.version}.`,
    ]),
    h(
      "div.stack",
      {},
      loaded(overlay.status, (status) => [tiles(status), problems(status.problems ?? [])]),
    ),
    charts(),
  ];
  return { view };
}

/** @param {Status} status */
function tiles({ counts }) {
  const down = counts.nodes - counts.nodes_alive;
  return h(
    "div.tiles",
    {},
    tile("Nodes up", `${counts.nodes_alive} of ${counts.nodes}`, `in ${plural(counts.clusters, "cluster")}`, {
      href: "#/map",
      class: down > 0 && "error",
    }),
    tile("Subscriptions", count(counts.subscriptions), `and ${plural(counts.pullpoints, "PullPoint")}`, {
      href: "#/subscriptions",
    }),
    tile("Backlog", count(counts.backlog), "copies that wait", { href: "#/subscriptions" }),
    tile("Dead letters", count(counts.dead_letters), "rejected by consumers", {
      href: "#/dead-letters",
      class: counts.dead_letters > 0 && "warning",
    }),
  );
}

/** @param {Problem[]} all */
function problems(all) {
  if (!all.length) return session.reachable && notice("ok", "All is well. Nothing needs your attention.");
  const rest = all.slice(mostOpen);
  return card(
    plural(all.length, "problem"),
    null,
    h("ul.problems", {}, all.slice(0, mostOpen).map(problem)),
    rest.length > 0 &&
      h("details.more", {}, h("summary", {}, icon("chevron"), `${rest.length} more`), h("ul.problems", {}, rest.map(problem))),
  );
}

/** Returns the page that shows a resource of the API. @param {string} resource */
function pageOf(resource) {
  if (/^\/(subscriptions|pullpoints)\b/.test(resource)) return `#${resource.split(/[/?]/, 3).join("/")}`;
  return resource === "/topology" && "#/map";
}

/** @param {Problem} problem */
const problem = ({ severity, kind, what, advice, resource }) =>
  finding(severity, what, advice, { key: `${kind} ${resource}`, href: pageOf(resource ?? "") });

function charts() {
  const { samples, latest } = overlay.history;
  /** @param {"backlog" | "edor"} what */
  const byClass = (what) =>
    (latest?.classes ?? []).map((name, colour) => ({ name, colour, of: (/** @type {Sample} */ s) => s[what][name] }));
  const rates = Object.entries({ published: 2, delivered: 3, lost: 0 }).map(([name, colour]) => ({
    name,
    colour,
    of: (/** @type {Sample} */ s) => s.rates[name],
  }));
  const error = session.reachable && overlay.stats?.error;
  return [
    !!error && notice("warning", `The charts have stopped: ${messageOf(error)}`),
    h(
      "div.charts",
      {},
      chart({ title: "Rates", unit: "messages a second", series: rates, format: short }, samples),
      chart({ title: "Backlog", unit: "copies that wait", series: byClass("backlog"), format: short }, samples),
      chart({ title: "EDOR", unit: "delivered on time", series: byClass("edor"), format: percent, top: 1 }, samples),
    ),
    !!latest?.silent_nodes.length && h("small", {}, `The charts lack what only ${latest.silent_nodes.join(", ")} could tell.`),
  ];
}
