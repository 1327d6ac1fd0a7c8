// The context of a session's main agent in each request, stacked by source.

/** @import { Box, Context, Page, Scale, Tick } from "./page.js" */
import { bottomAxis, LABEL_ROOM, leftAxis, linear, minute, roundTicks, sum, tokens } from "./axes.js";
import { html, svg } from "./dom.js";
import { fill, legend, swatch } from "./marks.js";
import { readable } from "./readout.js";

/** With fewer pixels for each prompt, their lines would hide the chart. */
const PROMPT_ROOM = 24;

/**
 * The axis counts requests, so a pause takes no room. Its labels are their times.
 * @param {Context} chart
 * @param {Page["sources"]} sources
 */
export function contextChart({ points, prompts, compactions }, sources) {
  const title = "The main agent's context in each request, in tokens";
  const count = points.at(-1)?.[0] ?? 0;
  const layers = sources
    .map(([name, series], layer) => ({ name, series, layer }))
    .filter(({ layer }) => points.some(([, , sizes]) => sizes[layer]));
  const marks = [
    { name: "New prompt", requests: prompts, draw: promptMark },
    { name: "Compaction", requests: compactions, draw: compactionMark },
  ].filter(({ requests }) => requests.length > 0);
  const { ticks, top } = roundTicks(Math.max(...points.map(([, , sizes]) => sum(sizes))), 4, tokens);

  const readings = points.map(([request, at, sizes]) => {
    const parts = layers.filter(({ layer }) => sizes[layer]).reverse();
    const after = marks
      .filter(({ requests }) => requests.includes(request))
      .map(({ name }) => `, after a ${name.toLowerCase()}`);
    const lines = [
      `Request ${request} of ${count}, ${minute(at)}${after.join("")}: ${tokens(sum(sizes))} tokens`,
      ...parts.map(({ name, layer }) => `${name}: ${tokens(sizes[layer] ?? 0)}`),
    ];
    return { at: request + 0.5, from: request, text: lines.join("\n") };
  });
  const key = legend([...layers, ...marks], (entry) => {
    const layer = layers[entry];
    return layer ? swatch(layer.series) : (marks[entry - layers.length]?.draw(7, 12, 0) ?? svg("g"));
  });

  return readable(title, [html("figcaption", {}, [title]), key], readings, (width) => {
    const box = { left: 44, right: width - 18, top: 16, bottom: 176 };
    const x = linear(1, count + 1, box.left, box.right);
    const y = linear(0, top, box.bottom, box.top);
    // Each area reaches down to the axis, and the lower ones are drawn over it.
    const areas = layers.toReversed().map(({ series, layer }) => {
      const steps = points.map(([request, , sizes]) => `H${x(request)}V${y(sum(sizes.slice(0, layer + 1)))}`);
      const outline = `M${box.left} ${box.bottom}${steps.join("")}H${box.right}V${box.bottom}z`;
      return svg("path", { d: outline, fill: fill(series), class: "layer" });
    });
    const picture = svg("svg", { width, height: box.bottom + 24 }, [
      leftAxis(box, ticks, y),
      bottomAxis({ ...box, top: box.bottom }, requestTimes(points, box, x), x),
      ...areas,
      ...marks.flatMap(({ requests, draw }) =>
        requests.map((request) => draw(x(request), box.top - 2, box.bottom - box.top)),
      ),
    ]);
    picture.classList.toggle("crowded", prompts.length * PROMPT_ROOM > width);
    return { picture, box, x };
  });
}

/**
 * The times of some requests, with the date where a new day has begun.
 * @param {Context["points"]} points
 * @param {Box} box
 * @param {Scale} x
 */
function requestTimes(points, box, x) {
  /** @type {Tick[]} */
  const ticks = [];
  let free = box.left;
  let day = minute(points[0]?.[1] ?? 0).slice(0, 10);
  for (const [request, at] of points) {
    const time = minute(at);
    const label = time.slice(time.startsWith(day) ? 11 : 5);
    const hasRoom = free <= x(request) && x(request) <= box.right - LABEL_ROOM / 4;
    if (!hasRoom || ticks.at(-1)?.label.endsWith(label)) continue;
    ticks.push({ value: request, label });
    [free, day] = [x(request) + 1.3 * LABEL_ROOM, time.slice(0, 10)];
  }
  return ticks;
}

/**
 * A triangle whose tip is at `x` and `y`, above a line of `length`.
 * @param {number} x
 * @param {number} y
 * @param {number} length
 */
function promptMark(x, y, length) {
  return svg("g", { class: "prompt" }, [
    svg("path", { d: `M${x} ${y}l-5-9h10z` }),
    svg("path", { d: `M${x} ${y}v${length}`, class: "stem" }),
  ]);
}

/**
 * A cross that ends at `y`, above a line of `length`.
 * @param {number} x
 * @param {number} y
 * @param {number} length
 */
function compactionMark(x, y, length) {
  return svg("path", { d: `M${x - 5} ${y - 10}l10 10m0-10l-10 10m5 0v${length}`, class: "compaction" });
}
