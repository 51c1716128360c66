// The way to the admin API, and who is using it.

import { redraw } from "./dom.js";

// It is relative to this file, so any prefix that a proxy adds is kept.
const root = new URL("../api/v1", import.meta.url).href;
const storageKey = `authorization ${root}`;
const timeoutMs = 20_000;

export const session = {
  /** It is undefined until the broker has said, and null for nobody. @type {Account | null | undefined} */
  account: undefined,
  reachable: true,
};

/** A client has its own resources, and only an account that is read-only can change nothing. */
export const mayChange = () => session.account?.role !== "read-only";
export const mayOversee = () => session.account?.role !== "client";
export const hasCredentials = () => sessionStorage.getItem(storageKey) !== null;

export class Refusal extends Error {
  /** @param {number} status 0 if no answer came. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** Adds those parameters that are set. @param {string} path @param {Record<string, string | number | undefined>} parameters */
export function withQuery(path, parameters) {
  const set = Object.entries(parameters).filter(([, value]) => value);
  return set.length ? `${path}?${new URLSearchParams(set.map(([name, value]) => [name, String(value)]))}` : path;
}

/** Returns a response that is a success. @param {string} path @param {RequestInit & {headers?: Record<string, string>}} request */
export async function send(path, request) {
  const authorization = sessionStorage.getItem(storageKey);
  const headers = { "X-Requested-With": "belfry", ...(authorization && { Authorization: authorization }), ...request.headers };
  const response = await fetch(root + path, { cache: "no-store", ...request, headers }).catch((error) => {
    if (error.name === "AbortError") throw error;
  });
  const ours = response?.headers.get("Content-Type")?.includes("json");
  setReachable(response !== undefined && (response.status < 500 || ours === true)); // or a proxy has answered for it
  if (!response) throw new Refusal(0, "The broker does not answer.");
  if (response.ok) return response;
  if (response.status === 401 && session.account) signOut();
  const problem = ours ? await response.json() : {};
  throw new Refusal(response.status, problem.detail ?? `The answer was ${response.status} ${response.statusText}.`);
}

/** @param {boolean} reachable */
function setReachable(reachable) {
  if (session.reachable !== reachable) redraw();
  session.reachable = reachable;
}

/** @param {string} method @param {string} path @param {string} [body] @param {string} [type] @returns {Promise<any>} */
export async function call(method, path, body, type = "application/json") {
  const headers = body === undefined ? undefined : { "Content-Type": type };
  const text = await (await send(path, { method, body, headers, signal: AbortSignal.timeout(timeoutMs) })).text();
  return text ? JSON.parse(text) : {};
}

/** @param {string} path */
export const get = (path) => call("GET", path);

/** @param {Account | null} account */
function become(account) {
  session.account = account;
  dispatchEvent(new Event("account"));
}

/** Asks the broker who this is, and fails only if it does not say. */
export async function identify() {
  try {
    become(await get("/whoami"));
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 401)) throw error;
    signOut();
  }
}

/** Keeps the credentials only if the broker takes them. @param {string} authorization */
export async function signIn(authorization) {
  const response = await send("/whoami", { headers: { Authorization: authorization }, signal: AbortSignal.timeout(timeoutMs) });
  const account = await response.json();
  sessionStorage.setItem(storageKey, authorization);
  become(account);
}

export function signOut() {
  sessionStorage.removeItem(storageKey);
  become(null);
}
