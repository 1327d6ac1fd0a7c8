// Charts that set a few things side by side. Every mark has its figures written beside it.

/** @import { Box, Frontier, Ranges, Shares } from "./page.js" */
import { bottomAxis, dollars, leftAxis, linear, roundTicks, shareTicks } from "./axes.js";
import { fitted, html, svg } from "./dom.js";
import { fill, legend, marker } from "./marks.js";

const RANGE_HEIGHT = 20;
/** A generous width for a character of a label, which cannot be measured before it is drawn. */
const CHARACTER = 6.8;

/** @param {Shares} chart */
export function sharesChart({ series, bars }) {
  const rows = bars.map(({ label, parts }) => {
    let before = 0;
    const pieces = parts.map(([share], index) => {
      const place = { x: `${100 * before}%`, width: `${100 * share}%`, height: "100%" };
      before += share;
      return svg("rect", { ...place, fill: fill(index), class: "part" });
    });
    const words = parts.map(([, text], index) => `${series[index]?.name} ${text}`).join(" · ");
    return html("div", { class: "shares" }, [
      html("span", {}, [label]),
      html("span", { class: "quiet" }, [words]),
      svg("svg", { "aria-hidden": "true" }, pieces),
    ]);
  });
  return html("figure", {}, [legend(series), ...rows]);
}

/** @param {Ranges} chart */
export function rangesChart({ title, unit, series, rows }) {
  const most = Math.max(0, ...rows.flatMap(({ ranges }) => ranges.map(({ high }) => high)));
  const { ticks, top } = unit === "share" ? { ticks: shareTicks(4), top: 1 } : secondTicks(most);
  const longest = Math.max(0, ...rows.flatMap(({ ranges }) => ranges.map(({ text }) => text.length)));
  const picture = fitted((width) => {
    const rowHeight = 28 + series.length * RANGE_HEIGHT;
    const right = width - Math.min(longest * CHARACTER + 16, width / 2);
    const box = { left: 12, right, top: 0, bottom: rows.length * rowHeight };
    const x = linear(0, top, box.left, box.right);
    const marks = rows.flatMap(({ label, ranges }, row) => [
      svg("text", { x: 0, y: row * rowHeight + 15, class: "label" }, [label]),
      ...ranges.flatMap(({ low, middle, high, text }, index) => {
        const y = row * rowHeight + 31 + index * RANGE_HEIGHT;
        return [
          svg("path", { d: `M${x(low)} ${y - 4}v8v-4H${x(high)}v-4v8`, class: `series-${index} line` }),
          marker(index, x(middle), y),
          svg("text", { x: width, y: y + 4, class: "tick end" }, [text]),
        ];
      }),
    ]);
    const attributes = { width, height: box.bottom + 24, role: "group", "aria-label": title };
    return svg("svg", attributes, [bottomAxis(box, ticks, x), ...marks]);
  });
  const entries = series.map((name) => ({ name }));
  const key = legend(entries, (index) => marker(index, 7, 7));
  return html("figure", {}, [html("p", { class: "quiet" }, [title]), key, picture]);
}

/** @param {number} most */
function secondTicks(most) {
  const [unit, suffix] = most > 3 * 3600 ? [3600, "h"] : most > 180 ? [60, "m"] : [1, "s"];
  const { ticks, top } = roundTicks(most / unit, 5, (value) => `${value}${suffix}`);
  return { ticks: ticks.map((tick) => ({ ...tick, value: tick.value * unit })), top: top * unit };
}

/** @param {Frontier} chart */
export function frontierChart({ title, points }) {
  const picture = fitted((width) => {
    const box = { left: 44, right: width - 20, top: 16, bottom: 250 };
    const { ticks, x } = costAxis(
      points.map(({ cost }) => cost),
      box,
    );
    const y = linear(0, 1, box.bottom, box.top);
    const corners = points.filter((point) => point.on_frontier);
    const stairs = corners.map(({ cost, completion }, index) =>
      index ? `H${x(cost)}V${y(completion.middle)}` : `M${x(cost)} ${y(completion.middle)}`,
    );
    const whiskers = points.map(({ cost, completion }) =>
      svg("path", { d: `M${x(cost)} ${y(completion.low)}V${y(completion.high)}`, class: "whisker" }),
    );
    const badges = points.map((point, index) =>
      badge(index, point.on_frontier, x(point.cost), y(point.completion.middle)),
    );
    return svg("svg", { width, height: box.bottom + 44, role: "img", "aria-label": title }, [
      leftAxis(box, shareTicks(4), y),
      bottomAxis(box, ticks, x),
      svg("text", { x: (box.left + box.right) / 2, y: box.bottom + 38, class: "tick middle" }, [
        "Cost of a trial, on a logarithmic scale",
      ]),
      ...whiskers,
      svg("path", { d: corners.length ? `${stairs.join("")}H${box.right}` : "", class: "series-0 line frontier" }),
      ...badges,
    ]);
  });
  const key = points.map(({ label, completion, on_frontier }, index) =>
    html("li", {}, [
      svg("svg", { width: 22, height: 22 }, [badge(index, on_frontier, 11, 11)]),
      html("span", {}, [html("b", {}, [label]), html("small", {}, [completion.text])]),
    ]),
  );
  return html("figure", { class: "keyed" }, [html("p", { class: "quiet" }, [title]), picture, html("ol", {}, key)]);
}

/**
 * Prices differ a hundredfold, so the axis is logarithmic. What is free stands at its start.
 * @param {number[]} costs
 * @param {Box} box
 */
function costAxis(costs, box) {
  const exponents = costs.filter((cost) => cost > 0).map(Math.log10);
  const [low, high] = exponents.length ? [Math.min(...exponents) - 0.3, Math.max(...exponents) + 0.3] : [-2, 0];
  const place = linear(low, high, box.left, box.right);
  const multiples = place(1) - place(0) > 170 || high - low < 1.5 ? [1, 2, 5] : [1];
  const ticks = [];
  for (let exponent = Math.floor(low); exponent <= high; exponent++) {
    const values = multiples.map((multiple) => Number(`${multiple}e${exponent}`));
    const inside = values.filter((value) => low <= Math.log10(value) && Math.log10(value) <= high);
    ticks.push(...inside.map((value) => ({ value, label: dollars(value) })));
  }
  return { ticks, x: (/** @type {number} */ cost) => place(Math.max(Math.log10(cost), low)) };
}

/**
 * A point's number in a disc, which is filled on the frontier and hollow behind it.
 * @param {number} index
 * @param {boolean} isFilled
 * @param {number} x
 * @param {number} y
 */
function badge(index, isFilled, x, y) {
  return svg("g", { class: isFilled ? "badge filled" : "badge" }, [
    svg("circle", { cx: x, cy: y, r: 10 }),
    svg("text", { x, y: y + 4, class: "middle" }, [`${index + 1}`]),
  ]);
}
