// How a process does by its goal, where its agents are, and which branches it takes.

import { h } from "../dom.js";
import { age, count, date, sentence } from "../format.js";
import { badge, card, facts, table } from "./layout.js";

/** @type {Record<string, string>} */
const tones = { met: "ok", violated: "warning", unreachable: "error" };

/** @param {SLAReport} report */
export const placement = (report) => [
  card("Placement", report.state && badge(tones[report.state] ?? "", report.state), goal(report), agents(report)),
  report.branches.length > 0 && card("Branches", null, branches(report)),
];

/** @param {SLAReport} report */
const goal = ({ process, goal, cost, since }) =>
  facts({
    Goal: goal || `None. Run belfry process sla ${process} FILE.yaml to state one.`,
    "An instance": cost?.text,
    Since: since && date(since),
  });

/** @param {SLAReport} report */
const agents = (report) =>
  table(report.agents, (a) => `${a.agent} ${a.origin}`, [
    { title: "Agent", cell: (a) => a.agent },
    { title: "Node", cell: (a) => [a.node, a.pin && h("small.below", {}, `pinned to ${a.pin}`)] },
    {
      title: "Own cost",
      kind: "extra",
      cell: (a) => a.candidates.map((c) => h("small.below", {}, `${c.cost.text} at ${c.node}`)),
    },
    { title: "Last move", kind: "wide", cell: lastMove },
  ]);

/** @param {AgentPlace} place */
const lastMove = ({ last_move: move, hindrance }) => [
  move && `From ${move.from}, ${age(move.at)} ago: ${move.cause}`,
  move?.detail && h("small.below", {}, sentence(move.detail)),
  hindrance && h("small.below", {}, `It would move, but ${hindrance}.`),
];

/** @param {SLAReport} report */
const branches = (report) =>
  table(report.branches, (b) => `${b.line} ${b.activity} ${b.arm}`, [
    { title: "Line", kind: "number extra", cell: (b) => String(b.line) },
    { title: "Activity", kind: "wide", cell: (b) => b.activity },
    { title: "Branch", cell: (b) => b.arm },
    { title: "Taken", kind: "number", cell: (b) => count(b.taken) },
  ]);
