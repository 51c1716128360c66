// The console begins here: it finds out who is looking, and keeps one page open.

import { identify, mayOversee, session } from "./api.js";
import { redraw, render } from "./dom.js";
import { Feed } from "./feed.js";
import { forgetOverlay, watchOverlay } from "./overlay.js";
import { signInPage } from "./pages/signin.js";
import { forgetActions } from "./parts/actions.js";
import { frame, lobby } from "./parts/frame.js";
import { loaded } from "./parts/states.js";
import { locate } from "./routes.js";

/** @import { Page, Route } from "./routes.js" */

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
const identity = new Feed(identify);

/** @type {Page} */
let page = { view: () => loaded(identity, () => null) };
/** @type {Route | undefined} */
let route;

function draw() {
  render(root, route ? frame(route, page.view()) : lobby(page.view()));
}

function open() {
  if (session.account === undefined) return;
  const found = session.account ? locate() : undefined;
  page.leave?.();
  forgetActions();
  route = found?.route;
  page = found ? found.route.open(found.place) : signInPage();
  document.title = `${route?.title ?? "Sign in"} · Belfry`;
  draw();
  scrollTo(0, 0);
  if (!found) root.querySelector("input")?.focus();
}

addEventListener("redraw", draw);
addEventListener("resize", redraw);
addEventListener("hashchange", () => {
  open();
  root.querySelector("h1")?.focus({ preventScroll: true });
});
addEventListener("account", () => {
  identity.stop();
  forgetOverlay();
  if (session.account && mayOversee()) watchOverlay();
  open();
});
draw();
