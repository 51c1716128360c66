import { messageOf, Refusal, signIn } from "../api.js";
import { h, redraw } from "../dom.js";
import { sentence } from "../format.js";
import { field, form, verbatim } from "../parts/layout.js";
import { notice } from "../parts/states.js";

/** Returns the value of the Authorization header, in which Basic is UTF-8. @param {Record<string, string>} values */
function authorization({ name, password, token }) {
  if (token.trim()) return `Bearer ${token.trim()}`;
  return `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${name.trim()}:${password}`)))}`;
}

export function signInPage() {
  let trouble = "";

  /** @param {Record<string, string>} values */
  async function submit(values) {
    try {
      if (!values.token.trim() && !values.name.trim()) throw new Error("Give a name and a password, or a token.");
      if (/[^!-~]/.test(values.token.trim()))
        throw new Error("That is not a token: it has a space, or a character that no token has.");
      await signIn(authorization(values));
    } catch (error) {
      const wrong = error instanceof Refusal && error.status === 401;
      trouble = wrong
        ? `The broker does not know that ${values.token.trim() ? "token" : "name and password"}.`
        : sentence(messageOf(error));
      redraw();
    }
  }

  const view = () =>
    h(
      "section.card",
      {},
      h("header", {}, h("h1", { tabindex: -1 }, "Sign in")),
      form(
        submit,
        field("Name", h("input", { name: "name", autocomplete: "username", ...verbatim })),
        field("Password", h("input", { name: "password", type: "password", autocomplete: "current-password" })),
        h("p.or", {}, "or"),
        field("Token", h("input", { name: "token", type: "password", autocomplete: "off" })),
        trouble && notice("error", trouble),
        h("button.primary", {}, "Sign in"),
        h("small", {}, "You stay signed in until this tab is closed."),
      ),
    );
  return { view };
}
