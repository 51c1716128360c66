// What surrounds every page.

import { hasCredentials, session, signOut } from "../api.js";
import { h } from "../dom.js";
import { plural, short } from "../format.js";
import { overlay } from "../overlay.js";
import { routes } from "../routes.js";
import { confirmation, toast } from "./actions.js";
import { icon } from "./icons.js";
import { notice } from "./states.js";

/** @import { Content } from "../dom.js" */
/** @import { Route } from "../routes.js" */

const { dataset } = document.documentElement;
dataset.theme = localStorage.getItem("belfry-theme") ?? "";

/** A choice that agrees with the system's is not kept, so the console follows the system again. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (dataset.theme || system) === "dark" ? "light" : "dark";
  dataset.theme = next === system ? "" : next;
  localStorage.setItem("belfry-theme", dataset.theme);
}

const brand = () => h("div.brand", {}, h("img", { src: new URL("../bell.svg", import.meta.url).href, alt: "" }), "Belfry");

/** For those who are not signed in. @param {Content} content */
export const lobby = (content) => h("main.lobby", { key: "lobby" }, brand(), content);

/** @param {Route} current @param {Content} content */
export function frame(current, content) {
  const lost = "The broker does not answer. This is the last that it said, and the console keeps trying.";
  return h(
    "div.frame",
    { key: "frame" },
    h("button.skip", { onclick: () => document.querySelector("h1")?.focus() }, "Skip to the page"),
    h("header.side", {}, brand(), menu(current), account()),
    h(
      "main",
      { class: !session.reachable && "stale" },
      !session.reachable && notice("error", lost),
      h("div.page", { key: location.hash }, content),
    ),
    toast(),
    confirmation(),
  );
}

/** @param {Route} current */
function menu(current) {
  const links = routes().map(({ name, title }) =>
    h("a", { key: name, href: `#/${name}`, "aria-current": name === current.name && "page" }, icon(name), title, tally(name)),
  );
  return h("nav", { "aria-label": "Pages" }, links);
}

/** @param {string} page */
function tally(page) {
  const status = overlay.status?.value;
  const problems = status?.problems ?? [];
  if (page === "overview" && problems.length) {
    const tone = problems.some((p) => p.severity === "error") ? "error" : "warning";
    return h("span.badge", { class: tone, title: plural(problems.length, "problem") }, short(problems.length));
  }
  return page === "dead-letters" && !!status?.counts.dead_letters && h("span.badge", {}, short(status.counts.dead_letters));
}

function account() {
  const { name, role, accounts } = session.account ?? {};
  /** @param {string} label @param {string} picture @param {() => void} onclick */
  const button = (label, picture, onclick) => h("button.quiet", { title: label, "aria-label": label, onclick }, icon(picture));
  return h(
    "div.account",
    {},
    h(
      "div.who",
      {},
      h("strong", {}, accounts ? name : "No accounts"),
      h("small", {}, accounts ? `role: ${role}` : "full access"),
    ),
    button("Switch between light and dark", "theme", switchTheme),
    accounts && button(hasCredentials() ? "Sign out" : "Sign in as another", "leave", signOut),
  );
}
