// The topics that are declared or have been used, as a tree.

import { get, withQuery } from "../api.js";
import { h, redraw } from "../dom.js";
import { Feed } from "../feed.js";
import { count, plural } from "../format.js";
import { icon } from "../parts/icons.js";
import { card, heading } from "../parts/layout.js";
import { empty, loaded } from "../parts/states.js";

/** @import { View } from "../dom.js" */
/** @typedef {{topic: string, label: string, below: number, children: Map<string, Branch>}} Branch */

// Up to so many topics, all branches begin open.
const few = 60;
const mostShown = 2000;

/** A topic that is a URL or a URN has one step, and a slash in braces is part of a namespace. @param {string} topic */
const stepsOf = (topic) => (/^[a-z][\w+.-]*:/i.test(topic) ? [topic] : (topic.match(/(?:\{[^}]*\})?[^/]+/g) ?? []));

/** @param {string[]} topics */
function treeOf(topics) {
  /** @type {Branch} */
  const root = { topic: "", label: "", below: 0, children: new Map() };
  for (const topic of topics) {
    let parent = root;
    for (const label of stepsOf(topic)) {
      const child = parent.children.get(label) ?? {
        topic: parent.topic ? `${parent.topic}/${label}` : label,
        label,
        below: 0,
        children: new Map(),
      };
      parent.children.set(label, child);
      parent.below++;
      parent = child;
    }
  }
  return root;
}

/** @returns {Promise<string[]>} */
async function allTopics() {
  const topics = [];
  for (let after = ""; ; ) {
    const page = await get(withQuery("/topics", { limit: 1000, after }));
    topics.push(...page.items);
    if (!page.next) return topics;
    after = page.next;
  }
}

export function topicsPage() {
  const feed = new Feed(allTopics, 5000);
  /** The branches that the user has opened or closed. @type {Map<string, boolean>} */
  const chosen = new Map();
  let wanted = "";

  /** @param {Branch} parent @param {boolean} usuallyOpen @returns {View} */
  function branches(parent, usuallyOpen) {
    const items = [...parent.children.values()].map((branch) => {
      const open = branch.below > 0 && (chosen.get(branch.topic) ?? usuallyOpen);
      const toggle = () => {
        chosen.set(branch.topic, !open);
        redraw();
      };
      return h("li", { key: branch.label }, row(branch, open, toggle), open && branches(branch, usuallyOpen));
    });
    return h("ul", {}, items);
  }

  /** @param {string[]} topics */
  function tree(topics) {
    if (!topics.length)
      return h(
        "div.card",
        {},
        empty("topics", "No topics yet", "A topic shows here once it is declared, or a message is published on it."),
      );
    const found = topics.filter((topic) => topic.toLowerCase().includes(wanted));
    return card(
      wanted ? `${count(found.length)} of ${plural(topics.length, "topic")}` : plural(topics.length, "topic"),
      h("input", { type: "search", placeholder: "Find a topic", "aria-label": "Find a topic", oninput: find }),
      found.length
        ? h("div.tree", {}, branches(treeOf(found.slice(0, mostShown)), found.length <= few))
        : empty("topics", "No topic has that in its name"),
      found.length > mostShown && h("footer.muted", {}, `These are the first ${count(mostShown)}. Search for the others.`),
    );
  }

  /** @param {{target: HTMLInputElement}} event */
  function find({ target }) {
    wanted = target.value.trim().toLowerCase();
    chosen.clear();
    redraw();
  }

  return {
    view: () => [heading("Topics", "Those that are declared, and those that have been used."), loaded(feed, tree)],
    leave: () => feed.stop(),
  };
}

/** @param {Branch} branch @param {boolean} open @param {() => void} toggle */
function row({ topic, label, below }, open, toggle) {
  const [, namespace, name] = /^(?:\{(.*)\})?(.*)$/s.exec(label) ?? [];
  const title = [h("span.name", {}, name), namespace && h("code.muted", {}, namespace)];
  const follow = withQuery("#/tail", { topics: below ? `${topic}//.` : topic, topic });
  return h(
    "div.row",
    {},
    below
      ? h(
          "button.quiet",
          { "aria-expanded": String(open), onclick: toggle },
          icon("chevron"),
          title,
          h("span.badge", {}, count(below)),
        )
      : h("span.leaf", {}, title),
    h("a", { href: follow, "aria-label": `Follow ${topic}` }, "Follow"),
  );
}
