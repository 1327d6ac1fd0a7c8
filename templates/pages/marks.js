// The marks that tell series apart. Each has a pattern or a shape of its own, so colour is never needed.

import { html, svg } from "./dom.js";

/** The strokes of each series' tile, which is six pixels square. */
const HATCHES = [
  "",
  "M-1 1l2-2M0 6l6-6M5 7l2-2",
  "M3 3h.1",
  "M-1 5l2 2M0 0l6 6M5-1l2 2",
  "M0 3h6",
  "M0 3h6M3 0v6",
  "M3 0v6",
  "M1 1l4 4m0-4l-4 4",
];

/** The definitions that `fill` refers to. A page holds them once. */
export function patterns() {
  const tiles = HATCHES.map((strokes, series) =>
    svg("pattern", { id: `hatch-${series}`, width: 6, height: 6, patternUnits: "userSpaceOnUse" }, [
      svg("rect", { width: 6, height: 6, class: `series-${series} ground` }),
      svg("path", { d: strokes, class: `series-${series} hatch` }),
    ]),
  );
  return svg("svg", { class: "definitions", "aria-hidden": "true" }, [svg("defs", {}, tiles)]);
}

/** @param {number} series */
export function fill(series) {
  // The first series has no strokes, and some PDF viewers draw seams between the tiles of a pattern.
  return series === 0 ? "var(--first-series)" : `url(#hatch-${series})`;
}

/** @param {number} series */
export function swatch(series) {
  return svg("rect", { width: 14, height: 14, rx: 3, fill: fill(series) });
}

/**
 * A disc for the first series, and a hollow diamond for the second.
 * @param {number} series
 * @param {number} x
 * @param {number} y
 */
export function marker(series, x, y) {
  return series === 0
    ? svg("circle", { cx: x, cy: y, r: 5, class: "series-0 solid" })
    : svg("path", { d: `M${x - 6} ${y}l6-6l6 6l-6 6z`, class: "series-1 hollow" });
}

/**
 * @param {{name: string, text?: string}[]} entries
 * @param {(series: number) => SVGElement} sample Draws in a square of fourteen pixels.
 */
export function legend(entries, sample = swatch) {
  const items = entries.map(({ name, text }, series) =>
    html("li", {}, [
      svg("svg", { width: 14, height: 14, "aria-hidden": "true" }, [sample(series)]),
      html("span", {}, [name]),
      html("b", {}, [text ?? ""]),
    ]),
  );
  return html("ul", { class: "legend" }, items);
}
