import { svg } from "./dom.js";

const PATHS = {
  map: "M3 6l6-2 6 2 6-2v14l-6 2-6-2-6 2zM9 4v14M15 6v14",
  sql: "M4 6c0-4 16-4 16 0s-16 4-16 0v12c0 4 16 4 16 0V6M4 12c0 4 16 4 16 0",
  reducers: "M13 3 5 14h6l-1 7 9-11h-7z",
  archetypes: "M4 3h7v5H4zM14 10h7v4h-7zM14 17h7v4h-7zM7 8v11h7M7 12h7",
  events: "M4 6h.01M4 12h.01M4 18h.01M9 6h11M9 12h11M9 18h7",
  operations: "M3 12h4l3-8 4 16 3-8h4",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  close: "M6 6l12 12M18 6 6 18",
  edit: "M4 20l1-5L16 4l4 4L9 19zM13 7l4 4",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  target: "M12 2v4M12 18v4M2 12h4M18 12h4M6 12a6 6 0 1 0 12 0 6 6 0 1 0-12 0",
  play: "M7 4l13 8-13 8z",
  pause: "M8 5v14M16 5v14",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  theme: "M10 4a8.3 8.3 0 1 0 10 10A7.5 7.5 0 0 1 10 4z",
  keyboard: "M3 6h18v12H3zM7 10h.01M12 10h.01M17 10h.01M8 14h8",
};

export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: PATHS[name] }));
}
