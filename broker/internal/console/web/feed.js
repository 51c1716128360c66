import { redraw } from "./dom.js";

/**
 * A Feed loads something again and again, one request at a time, and rests while the tab is hidden.
 * After a failure it keeps what it had.
 * @template T
 */
export class Feed {
  /** @type {T | undefined} */
  value;
  /** @type {unknown} */
  error;
  #load;
  #everyMs;
  #timer = 0;
  // Only the latest round's answer counts.
  #round = 0;
  #stopped = false;

  /** @param {() => Promise<T>} load */
  constructor(load, everyMs = 2000) {
    this.#load = load;
    this.#everyMs = everyMs;
    this.refresh();
  }

  async refresh() {
    if (this.#stopped) return;
    clearTimeout(this.#timer);
    const round = ++this.#round;
    const outcome = await this.#load().then(
      (value) => ({ value, error: undefined }),
      (error) => ({ error }),
    );
    if (round !== this.#round) return;
    Object.assign(this, outcome);
    redraw();
    this.#rest();
  }

  #rest() {
    this.#timer = setTimeout(() => (document.hidden ? this.#rest() : this.refresh()), this.#everyMs);
  }

  stop() {
    this.#stopped = true;
    this.#round++;
    clearTimeout(this.#timer);
  }
}
