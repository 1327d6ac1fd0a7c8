// A whole and its parts as columns of boxes, from left to right. A box with parts zooms in.

/** @import { Frame, Icicle } from "./page.js" */
import { html } from "./dom.js";

/** The columns to the right of the frame that is zoomed to. */
const COLUMNS = 2;
/** A box with less of the chart's height has no room for a line of text at its usual size. */
const THIN_SHARE = 0.04;

/** @param {Icicle} chart */
export function icicleChart({ views }) {
  const [crumbs, boxes] = [html("div", { class: "crumbs" }), html("div", { class: "icicle" })];
  const readout = html("output", { class: "readout" });
  /** From the root to the frame that is zoomed to. @type {Frame[]} */
  let zoomed = [];

  /**
   * @param {Frame[]} path
   * @param {boolean} takesFocus What had the focus is about to be replaced.
   */
  function zoom(path, takesFocus) {
    zoomed = path;
    const steps = path.map(({ label }, depth) => {
      const step = html("button", { type: "button" }, [label]);
      step.disabled = depth === path.length - 1;
      step.addEventListener("click", () => zoom(path.slice(0, depth + 1), true));
      return step;
    });
    crumbs.replaceChildren(...steps);
    boxes.replaceChildren(...branch(path, COLUMNS));
    if (takesFocus) boxes.querySelector("button")?.focus({ preventScroll: true });
    readout.value = "";
  }

  /**
   * The box of the last frame of `path`, and beside it those of its parts.
   * @param {Frame[]} path
   * @param {number} columns
   * @returns {HTMLElement[]}
   */
  function branch(path, columns) {
    const frame = path.at(-1);
    if (!frame) return [];
    const parts = (columns > 0 ? frame.parts : []).map((part) => {
      const row = html("div", { class: "branch" }, branch([...path, part], columns - 1));
      row.style.height = `${(100 * part.size) / frame.size}%`;
      return row;
    });
    const column = parts.length > 0 ? [html("div", { class: "parts" }, parts)] : [];
    return [box(frame, path), ...column];
  }

  /**
   * @param {Frame} frame
   * @param {Frame[]} path
   */
  function box(frame, path) {
    const { label, figure, share, note, parts } = frame;
    const series = path.findLast((frame) => frame.series !== undefined)?.series ?? 5;
    const isZoomedTo = path.length === zoomed.length;
    const target = isZoomedTo ? path.slice(0, -1) : parts.length > 0 ? path : [];
    const name = target.length === 0 ? label : isZoomedTo ? `‹ ${label}` : `${label} ›`;
    const text = `${label}: ${figure}, ${share} of the total${note && `, ${note}`}`;
    const words = [
      html("span", {}, [name]),
      html("b", {}, [figure]),
      html("i", {}, [share]),
      html("small", {}, [note]),
    ];
    const classes = `series-${series} ${target.length ? "zooms" : ""} ${frame.series === undefined ? "" : "source"}`;
    const button = html("button", { type: "button", class: classes, "aria-label": text }, [html("div", {}, words)]);
    button.classList.toggle("thin", frame.size < THIN_SHARE * (zoomed.at(-1)?.size ?? 0));
    const read = () => readout.replaceChildren(text);
    for (const event of ["pointerenter", "focus"]) button.addEventListener(event, read);
    button.addEventListener("click", () => (target.length ? zoom(target, true) : read()));
    return button;
  }

  const switches = views.map(({ name, root }) => {
    const button = html("button", { type: "button", class: "more" }, [name]);
    button.addEventListener("click", () => {
      for (const other of switches) other.ariaPressed = `${other === button}`;
      const source = root.parts.filter(({ label }) => label === zoomed[1]?.label);
      zoom([root, ...source], false);
    });
    return button;
  });
  switches[0]?.click();
  boxes.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || readout.replaceChildren());
  boxes.addEventListener("focusout", () => readout.replaceChildren());
  const choice = html("div", { class: "switches" }, switches.length > 1 ? switches : []);
  return html("figure", {}, [html("div", { class: "tools" }, [crumbs, choice]), boxes, readout]);
}
