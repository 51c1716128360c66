import { h } from "../dom.js";

/** Strokes on a grid of 24. @type {Record<string, string>} */
const paths = {
  overview: "M3 12h4l3-8 4 16 3-8h4",
  map: "M9.5 3h5v5h-5zM3 16h5v5H3zM16 16h5v5h-5zM10.5 8l-4.5 8M13.5 8l4.5 8M8 18.5h8",
  topics: "M4 4h7M7 4v13a2 2 0 0 0 2 2h3M7 11h5M15 11h5M15 19h5",
  subscriptions: "M21 3L10 14M21 3l-7 18-4-7-7-4z",
  pullpoints: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  sources: "M3 7h12v10H3zM15 11l6-3v8l-6-3",
  services: "M4 4h16v6H4zM4 14h16v6H4zM8 7v.1M8 17v.1",
  processes: "M3 9h5v6H3zM16 3h5v6h-5zM16 15h5v6h-5zM8 12h4M16 6h-4v12h4",
  "dead-letters": "M12 19H3V5h18v7M3 6l9 7 9-7M16 16l5 5M21 16l-5 5",
  tail: "M4 6l6 6-6 6M13 19h7",
  ok: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM8 12.5l3 3 5-6",
  warning: "M12 3.5l9.5 16.5h-19zM12 10v4M12 17v.1",
  error: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7.5v5.5M12 16.5v.1",
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  chevron: "M9 6l6 6-6 6",
};

/** It is decoration: whoever uses it says the same in words. @param {string} name */
export const icon = (name) => h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: paths[name] }));
