// Charts along a time axis. A pointer or the arrow keys read them point by point.

/** @import { Box, Days, Scale, Steps } from "./page.js" */
import { bottomAxis, DAY, dollars, leftAxis, linear, minute, roundTicks, shareTicks, timeTicks } from "./axes.js";
import { fitted, html, svg } from "./dom.js";
import { fill, legend } from "./marks.js";

/** The pixels that a date or a day's total needs. */
const LABEL_ROOM = 64;
const WIDEST_BAR = 72;

/** @typedef {{picture: SVGSVGElement, box: Box, x: Scale}} Drawing */

/** @param {Days} chart */
export function daysChart({ title, series, days }) {
  const first = (days.at(0)?.at ?? 0) - DAY / 2;
  const last = (days.at(-1)?.at ?? 0) + DAY / 2;
  const most = days.reduce(
    (most, { values }) =>
      Math.max(
        most,
        values.reduce((sum, value) => sum + value),
      ),
    0,
  );
  const { ticks, top } = roundTicks(most, 5, dollars);
  return readable(title, legend(series), days, (width) => {
    const box = { left: 52, right: width - 16, top: 18, bottom: 216 };
    const x = linear(first, last, box.left, box.right);
    const y = linear(0, top, box.bottom, box.top);
    const room = x(DAY) - x(0);
    // Thin bars touch, so that a pattern can be seen across them.
    const thickness = room > 8 ? Math.min(room * 0.72, WIDEST_BAR) : Math.max(room, 1);
    const stacks = days.flatMap(({ at, values, total }) => {
      let sum = 0;
      const parts = values.flatMap((value, index) => {
        sum += value;
        const place = { x: x(at) - thickness / 2, y: y(sum), width: thickness, height: y(0) - y(value) };
        return value > 0 ? [svg("rect", { ...place, fill: fill(index), class: room > 8 ? "part" : "sliver" })] : [];
      });
      return room < LABEL_ROOM
        ? parts
        : [...parts, svg("text", { x: x(at), y: y(sum) - 6, class: "total middle" }, [total])];
    });
    const dates = timeTicks(first, last, (box.right - box.left) / LABEL_ROOM, DAY);
    const axes = [leftAxis(box, ticks, y), bottomAxis({ ...box, top: box.bottom }, dates, x)];
    return { picture: svg("svg", { width, height: box.bottom + 24 }, [...axes, ...stacks]), box, x };
  });
}

/** @param {Steps} chart */
export function stepsChart({ title, steps }) {
  const first = (steps.at(0)?.[0] ?? 0) - 60;
  const latest = steps.at(-1)?.[0] ?? 0;
  // The last reading needs some width to be seen.
  const last = latest + Math.max(60, (latest - first) / 50);
  const points = steps.map(([at, percent]) => ({ at, text: `${minute(at)}: ${percent.toFixed(0)}% used` }));
  return readable(title, html("figcaption", {}, [title]), points, (width) => {
    const box = { left: 44, right: width - 18, top: 8, bottom: 68 };
    const x = linear(first, last, box.left, box.right);
    const y = linear(0, 1, box.bottom, box.top);
    const path = steps.map(([at, percent]) => `H${x(at)}V${y(Math.min(percent / 100, 1))}`).join("");
    const line = `M${box.left} ${box.bottom}${path}H${box.right}`;
    const picture = svg("svg", { width, height: box.bottom + 24 }, [
      leftAxis(box, shareTicks(2), y),
      bottomAxis({ ...box, top: box.bottom }, timeTicks(first, last, (box.right - box.left) / LABEL_ROOM, 0), x),
      svg("path", { d: `${line}V${box.bottom}z`, class: "series-0 area" }),
      svg("path", { d: line, class: "series-0 line" }),
    ]);
    return { picture, box, x };
  });
}

/**
 * A chart with a cursor, and a line of text for the point under it.
 * @param {string} title
 * @param {HTMLElement} caption
 * @param {{at: number, text: string}[]} points In order of time.
 * @param {(width: number) => Drawing} draw
 */
function readable(title, caption, points, draw) {
  const readout = html("output", { class: "readout" });
  const cursor = svg("path", { class: "cursor" });
  /** @type {Drawing | undefined} */
  let drawing;
  let current = points.length - 1;

  const holder = fitted((width) => {
    drawing = draw(width);
    drawing.picture.setAttribute("aria-hidden", "true");
    drawing.picture.append(cursor);
    return drawing.picture;
  });
  /** @param {number} index */
  const show = (index) => {
    const point = points[index];
    if (!point || !drawing) return;
    current = index;
    readout.value = point.text;
    cursor.setAttribute("d", `M${drawing.x(point.at)} ${drawing.box.top}V${drawing.box.bottom}`);
  };
  const hide = () => {
    readout.value = "";
    cursor.removeAttribute("d");
  };

  holder.tabIndex = 0;
  holder.role = "group";
  holder.ariaLabel = `${title}. The left and right arrow keys read its points.`;
  holder.addEventListener("focus", () => show(current));
  holder.addEventListener("blur", hide);
  holder.addEventListener("pointerleave", () => holder === document.activeElement || hide());
  holder.addEventListener("pointermove", ({ clientX }) => {
    const pointer = clientX - holder.getBoundingClientRect().left;
    const distances = points.map(({ at }) => Math.abs((drawing?.x(at) ?? 0) - pointer));
    show(distances.indexOf(Math.min(...distances)));
  });
  holder.addEventListener("keydown", (event) => {
    const next = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: points.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    show(next);
  });
  return html("figure", {}, [caption, holder, readout]);
}
