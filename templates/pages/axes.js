// Scales, round values to label them with, and the lines behind a chart.

/** @import { Box, Scale, Tick } from "./page.js" */
import { svg } from "./dom.js";

const HOUR = 3600;
export const DAY = 24 * HOUR;
/** The pixels that a date or a total needs. */
export const LABEL_ROOM = 64;
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const TIME_STEPS = [60, 300, 900, HOUR, 3 * HOUR, 6 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY];

/**
 * @param {number} low
 * @param {number} high
 * @param {number} from The place of `low`.
 * @param {number} to The place of `high`.
 * @returns {Scale}
 */
export function linear(low, high, from, to) {
  return (value) => from + ((to - from) * (value - low)) / (high - low || 1);
}

/** @param {number[]} values */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** @param {number} count */
export function tokens(count) {
  return count.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 }).replace("K", "k");
}

/** @param {number} amount */
export function dollars(amount) {
  const minimumFractionDigits = Number.isInteger(amount) ? 0 : 2;
  return `$${amount.toLocaleString("en-US", { minimumFractionDigits, maximumFractionDigits: 8 })}`;
}

/**
 * About `count` round values from zero to the first that is not below `most`.
 * @param {number} most
 * @param {number} count
 * @param {(value: number) => string} label
 * @returns {{ticks: Tick[], top: number}}
 */
export function roundTicks(most, count, label) {
  const rough = (most || 1) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((multiple) => multiple * power >= rough) ?? 10);
  const steps = Math.ceil((most || 1) / step);
  const values = Array.from({ length: steps + 1 }, (_, index) => Number((index * step).toPrecision(12)));
  return { ticks: values.map((value) => ({ value, label: label(value) })), top: steps * step };
}

/**
 * From nothing to everything in `parts` steps.
 * @param {number} parts
 * @returns {Tick[]}
 */
export function shareTicks(parts) {
  return Array.from({ length: parts + 1 }, (_, part) => ({ value: part / parts, label: `${(100 * part) / parts}%` }));
}

/**
 * A reading of the report's clock, as `2026-10-02 14:05`.
 * @param {number} at
 */
export function minute(at) {
  return new Date(at * 1000).toISOString().slice(0, 16).replace("T", " ");
}

/**
 * At most `count` round times, at least `finest` seconds apart.
 * @param {number} first
 * @param {number} last
 * @param {number} count
 * @param {number} finest
 * @returns {Tick[]}
 */
export function timeTicks(first, last, count, finest) {
  const step = TIME_STEPS.find((step) => step >= finest && (last - first) / step < count);
  if (step === undefined) return monthTicks(first, last, count);
  const ticks = [];
  for (let value = Math.ceil(first / step) * step; value <= last; value += step) {
    const date = new Date(value * 1000);
    const label = value % DAY ? minute(value).slice(11) : `${MONTHS[date.getUTCMonth()]} ${date.getUTCDate()}`;
    ticks.push({ value, label });
  }
  return ticks;
}

/**
 * @param {number} first
 * @param {number} last
 * @param {number} count
 * @returns {Tick[]}
 */
function monthTicks(first, last, count) {
  const rough = (last - first) / (30 * DAY) / count;
  const step = [1, 2, 3, 6].find((step) => step >= rough) ?? 12 * Math.ceil(rough / 12);
  const year = new Date(first * 1000).getUTCFullYear();
  const ticks = [];
  for (let month = 0; Date.UTC(year, month) / 1000 <= last; month += step) {
    const value = Date.UTC(year, month) / 1000;
    if (value >= first) ticks.push({ value, label: `${month % 12 ? MONTHS[month % 12] : year + month / 12}` });
  }
  return ticks;
}

/**
 * Level lines, each labelled on its left.
 * @param {Box} box
 * @param {Tick[]} ticks
 * @param {Scale} y
 */
export function leftAxis({ left, right }, ticks, y) {
  const parts = ticks.flatMap(({ value, label }) => [
    svg("path", { d: `M${left} ${Math.round(y(value)) + 0.5}H${right}`, class: "rule" }),
    svg("text", { x: left - 8, y: y(value) + 4, class: "tick end" }, [label]),
  ]);
  return svg("g", {}, parts);
}

/**
 * Labels under the box, each with a line that rises to `top`.
 * @param {Box} box
 * @param {Tick[]} ticks
 * @param {Scale} x
 */
export function bottomAxis({ top, bottom }, ticks, x) {
  const parts = ticks.flatMap(({ value, label }) => [
    svg("path", { d: `M${Math.round(x(value)) + 0.5} ${top}V${bottom + 4}`, class: "rule" }),
    svg("text", { x: x(value), y: bottom + 18, class: "tick middle" }, [label]),
  ]);
  return svg("g", {}, parts);
}
