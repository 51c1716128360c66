import { get, withQuery } from "../api.js";
import { h } from "../dom.js";
import { Feed } from "../feed.js";

/**
 * A Pager keeps one page of a list up to date.
 * @template T
 */
export class Pager {
  /** Where each page after the first began, up to this one. @type {string[]} */
  #starts = [];

  /** @param {string} path @param {Record<string, string | number | undefined>} query */
  constructor(path, query) {
    /** @type {Feed<List<T>>} */
    this.feed = new Feed(async () => {
      let page = await get(withQuery(path, { ...query, after: this.#starts.at(-1) }));
      if (!page.items.length && this.#starts.length) {
        this.#starts = []; // this page has drained
        page = await get(withQuery(path, query));
      }
      return page;
    });
  }

  /** @param {string[] | false} starts */
  #button(starts, label = "") {
    const onclick = () => {
      if (!starts) return;
      this.#starts = starts;
      this.feed.refresh();
    };
    return h("button", { "aria-disabled": !starts && "true", onclick }, label); // not disabled, which would drop the focus
  }

  buttons() {
    const next = this.feed.value?.next;
    if (!next && !this.#starts.length) return null;
    return h(
      "footer.buttons",
      {},
      h("span.muted", {}, `Page ${this.#starts.length + 1}`),
      this.#button(this.#starts.length > 0 && this.#starts.slice(0, -1), "Previous"),
      this.#button(!!next && [...this.#starts, next], "Next"),
    );
  }
}
