// Numbers, sizes and times, as people read them.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number | undefined} n */
export const count = (n) => whole.format(n ?? 0);

/** @param {number} n */
export const short = (n) => compact.format(n < 10 ? Math.round(n * 100) / 100 : n);

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** It rounds down, so that only all is 100%. @param {number} share */
export const percent = (share) => `${Math.floor(share * 1000 + 1e-9) / 10}%`;

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  const scaled = n / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} ms */
export const millis = (ms) => `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

/** @param {string} time */
export const age = (time) => duration(Date.now() - Date.parse(time));

/** @param {string} time */
export const until = (time) => (Date.parse(time) - Date.now() < 500 ? "now" : `in ${duration(Date.parse(time) - Date.now())}`);

/** @param {string | number} time */
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

/** @param {string} time */
export const date = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });

/** @param {Record<string, unknown> | undefined} values */
export const pairs = (values) => Object.entries(values ?? {}).map(([name, value]) => `${name}=${value}`);
