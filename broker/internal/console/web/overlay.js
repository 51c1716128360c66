// What is watched whichever page is open: the status for the menu, and the counters so that the charts have no gaps.

import { get } from "./api.js";
import { Feed } from "./feed.js";
import { History } from "./history.js";

/** @type {{status?: Feed<Status>, stats?: Feed<void>, history: History}} */
export const overlay = { history: new History() };

export function watchOverlay() {
  const { history } = overlay;
  overlay.status = new Feed(() => get("/status"), 4000);
  overlay.stats = new Feed(async () => history.add(await get("/stats")));
}

export function forgetOverlay() {
  overlay.status?.stop();
  overlay.stats?.stop();
  Object.assign(overlay, { status: undefined, stats: undefined, history: new History() });
}
