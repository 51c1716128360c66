// Which page an address shows. All that follows "#" is the console's, as in #/subscriptions/ID or #/tail?topics=orders.

import { mayOversee } from "./api.js";
import { deadLettersPage } from "./pages/deadletters.js";
import { mailboxPage } from "./pages/mailbox.js";
import { mailboxesPage } from "./pages/mailboxes.js";
import { mapPage } from "./pages/map.js";
import { overviewPage } from "./pages/overview.js";
import { processesPage, processPage } from "./pages/processes.js";
import { servicePage, servicesPage } from "./pages/services.js";
import { sourcePage, sourcesPage } from "./pages/sources.js";
import { tailPage } from "./pages/tail.js";
import { topicsPage } from "./pages/topics.js";

/** @import { Content } from "./dom.js" */
/** @typedef {{view: () => Content, leave?: () => void}} Page */
/** @typedef {{id: string, query: URLSearchParams}} Place */
/** @typedef {{name: string, title: string, overseers?: boolean, open: (place: Place) => Page}} Route */

/** @param {Kind} kind @returns {Route["open"]} */
const mailboxes = (kind) => (place) => (place.id ? mailboxPage(kind, place.id) : mailboxesPage(kind));

/** @type {Route[]} */
const all = [
  { name: "overview", title: "Overview", overseers: true, open: overviewPage },
  { name: "map", title: "Map", overseers: true, open: mapPage },
  { name: "topics", title: "Topics", open: topicsPage },
  { name: "subscriptions", title: "Subscriptions", open: mailboxes("subscriptions") },
  { name: "pullpoints", title: "PullPoints", open: mailboxes("pullpoints") },
  { name: "sources", title: "Sources", overseers: true, open: ({ id }) => (id ? sourcePage(id) : sourcesPage()) },
  { name: "services", title: "Services", open: ({ id }) => (id ? servicePage(id) : servicesPage()) },
  { name: "processes", title: "Processes", overseers: true, open: ({ id }) => (id ? processPage(id) : processesPage()) },
  { name: "dead-letters", title: "Dead letters", open: deadLettersPage },
  { name: "tail", title: "Live tail", open: tailPage },
];

/** Returns those that the account may use. */
export const routes = () => all.filter((route) => mayOversee() || !route.overseers);

/** Returns the route that the address names, or else the first. */
export function locate() {
  const [, name, id = "", query] = /^#\/([\w-]+)(?:\/(\w[\w.-]*))?(?:\?(.*))?$/.exec(location.hash) ?? [];
  const route = routes().find((r) => r.name === name) ?? routes()[0];
  return { route, place: { id, query: new URLSearchParams(query) } };
}
