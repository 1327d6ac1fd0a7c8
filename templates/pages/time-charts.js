// Charts along a time axis.

/** @import { Days, Steps } from "./page.js" */
import {
  bottomAxis,
  DAY,
  dollars,
  LABEL_ROOM,
  leftAxis,
  linear,
  minute,
  roundTicks,
  shareTicks,
  sum,
  timeTicks,
} from "./axes.js";
import { html, linked, svg } from "./dom.js";
import { fill, legend, marker } from "./marks.js";
import { readable } from "./readout.js";

const WIDEST_BAR = 72;

/** @param {Days} chart */
export function daysChart({ title, series, days }) {
  const first = (days.at(0)?.at ?? 0) - DAY / 2;
  const last = (days.at(-1)?.at ?? 0) + DAY / 2;
  const most = Math.max(0, ...days.map(({ values }) => sum(values)));
  const { ticks, top } = roundTicks(most, 5, dollars);
  // A day is read from halfway to the one before it, so that a thin bar is easy to hit.
  const points = days.map(({ at, text }, index) => ({ at, from: (at + (days[index - 1]?.at ?? at)) / 2, text }));
  return readable(title, [legend(series)], points, (width) => {
    const box = { left: 52, right: width - 16, top: 18, bottom: 216 };
    const x = linear(first, last, box.left, box.right);
    const y = linear(0, top, box.bottom, box.top);
    const room = x(DAY) - x(0);
    // Thin bars touch, so that a pattern can be seen across them.
    const thickness = room > 8 ? Math.min(room * 0.72, WIDEST_BAR) : Math.max(room, 1);
    const stacks = days.flatMap(({ at, values, total }) => {
      let stacked = 0;
      const parts = values.flatMap((value, index) => {
        stacked += value;
        const place = { x: x(at) - thickness / 2, y: y(stacked), width: thickness, height: y(0) - y(value) };
        return value > 0 ? [svg("rect", { ...place, fill: fill(index), class: room > 8 ? "part" : "sliver" })] : [];
      });
      return room < LABEL_ROOM
        ? parts
        : [...parts, svg("text", { x: x(at), y: y(stacked) - 6, class: "total middle" }, [total])];
    });
    const dates = timeTicks(first, last, (box.right - box.left) / LABEL_ROOM, DAY);
    const axes = [leftAxis(box, ticks, y), bottomAxis({ ...box, top: box.bottom }, dates, x)];
    return { picture: svg("svg", { width, height: box.bottom + 24 }, [...axes, ...stacks]), box, x };
  });
}

/** @param {Steps} chart */
export function stepsChart({ title, steps, peak }) {
  // Nothing is known before the first reading, so the chart starts there.
  const [first = 0, firstPercent = 0] = steps[0] ?? [];
  const latest = steps.at(-1)?.[0] ?? 0;
  // The last reading needs some width to be seen.
  const last = latest + Math.max(60, (latest - first) / 50);
  const points = steps.map(([at, percent]) => ({
    at,
    from: at,
    text: `${percent.toFixed(0)}% used, from ${minute(at)}`,
  }));
  const session = peak.session ? [" ", linked(peak.session)] : [];
  const captions = [html("figcaption", {}, [title]), html("small", {}, [peak.text, ...session])];
  return readable(title, captions, points, (width) => {
    const box = { left: 44, right: width - 18, top: 12, bottom: 72 };
    const x = linear(first, last, box.left, box.right);
    const y = linear(0, 1, box.bottom, box.top);
    const path = steps.map(([at, percent]) => `H${x(at)}V${y(Math.min(percent / 100, 1))}`).join("");
    const line = `M${box.left} ${y(Math.min(firstPercent / 100, 1))}${path}H${box.right}`;
    const picture = svg("svg", { width, height: box.bottom + 24 }, [
      leftAxis(box, shareTicks(2), y),
      bottomAxis({ ...box, top: box.bottom }, timeTicks(first, last, (box.right - box.left) / LABEL_ROOM, 0), x),
      svg("path", { d: `${line}V${box.bottom}H${box.left}z`, class: "series-0 area" }),
      svg("path", { d: line, class: "series-0 line" }),
      marker(1, x(peak.step[0]), y(Math.min(peak.step[1] / 100, 1))),
    ]);
    return { picture, box, x };
  });
}
