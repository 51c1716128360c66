// The pieces that pages are made of.

import { h } from "../dom.js";
import { sentence } from "../format.js";
import { icon } from "./icons.js";

/** @import { Content, Props } from "../dom.js" */

/** @param {string} title @param {Content} about @param {Content} [tools] */
export const heading = (title, about, tools) =>
  h("div.heading", {}, h("div", {}, h("h1", { tabindex: -1 }, title), h("p.muted", {}, about)), h("div.buttons", {}, tools));

/** @param {Content} title @param {Content} tools @param {Content[]} content */
export const card = (title, tools, ...content) =>
  h("section.card", {}, h("header", {}, h("h2", {}, title), h("div.buttons", {}, tools)), content);

/** @param {string} tone "ok", "warning", "error", or "" @param {string} text */
export const badge = (tone, text) => h("span.badge", { class: tone }, text);

/** A figure with its name. @param {string} label @param {string} value @param {Content} note @param {Props} [props] */
export const tile = (label, value, note, props = {}) =>
  h(props.href ? "a.tile" : "div.tile", props, h("span.muted", {}, label), h("strong", {}, value), h("small", {}, note));

/**
 * An item of a list of what is wrong, and what to do about it.
 * @param {string} tone @param {string} what @param {string} [advice] @param {{key?: string, href?: string | false}} [link]
 */
export function finding(tone, what, advice, { key, href } = {}) {
  const title = [h("span.unseen", {}, `${tone}: `), h(href ? "a" : "strong", { href }, sentence(what))];
  return h("li", { key, class: tone }, icon(tone), h("div", {}, title, advice && h("p.muted", {}, sentence(advice))));
}

/** For a field whose text the browser must leave alone. */
export const verbatim = { spellcheck: "false", autocapitalize: "off" };

/** @param {string} label @param {Content} control @param {string} [hint] */
export const field = (label, control, hint) => h("label.field", {}, h("span", {}, label), control, hint && h("small", {}, hint));

/** @param {(values: Record<string, string>) => unknown} submit @param {Content[]} content */
export function form(submit, ...content) {
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries([...new FormData(event.currentTarget)].map(([name, value]) => [name, String(value)])));
  };
  return h("form", { onsubmit }, content);
}

/** Lists those of the facts that have a value. @param {Record<string, Content>} all */
export function facts(all) {
  const known = Object.entries(all).filter(([, value]) => value);
  return h(
    "dl.facts",
    {},
    known.map(([name, value]) => h("div", { key: name }, h("dt", {}, name), h("dd", {}, value))),
  );
}

/**
 * A column's kind is "number" for figures, and "extra" for what a narrow screen does without.
 * @template T @param {T[]} rows @param {(row: T) => string} key
 * @param {{title: string, kind?: string, cell: (row: T) => Content}[]} columns
 */
export function table(rows, key, columns) {
  const head = columns.map(({ title, kind }) => h("th", { scope: "col", class: kind }, title));
  const body = rows.map((row) =>
    h(
      "tr",
      { key: key(row) },
      columns.map(({ kind, cell }) => h("td", { class: kind }, cell(row))),
    ),
  );
  return h("div.scrolls", {}, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}
