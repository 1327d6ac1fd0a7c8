// Lets a pointer, a finger or the arrow keys read a chart point by point.

/** @import { Box, Scale } from "./page.js" */
import { fitted, html, svg } from "./dom.js";

/** @typedef {{picture: SVGSVGElement, box: Box, x: Scale}} Drawing */

/**
 * A chart with a cursor, and a line of text for the point under it.
 * @param {string} title
 * @param {HTMLElement[]} captions
 * @param {{at: number, from: number, text: string}[]} points In order. Each holds from `from` until the next.
 * @param {(width: number) => Drawing} draw
 */
export function readable(title, captions, points, draw) {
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
  /** @param {PointerEvent} event */
  const showAtPointer = ({ clientX }) => {
    const pointer = clientX - holder.getBoundingClientRect().left;
    const index = points.findLastIndex(({ from }) => (drawing?.x(from) ?? 0) <= pointer);
    show(Math.max(index, 0));
  };

  holder.tabIndex = 0;
  holder.role = "group";
  holder.ariaLabel = `${title}. The left and right arrow keys read its points.`;
  holder.addEventListener("focus", () => show(current));
  holder.addEventListener("blur", hide);
  holder.addEventListener("pointermove", showAtPointer);
  // A tap fires no `pointermove`, and `pointerleave` follows at once. The focus keeps its readout on screen.
  holder.addEventListener("pointerdown", showAtPointer);
  holder.addEventListener("pointerup", () => holder.focus({ preventScroll: true }));
  holder.addEventListener("pointerleave", () => holder === document.activeElement || hide());
  holder.addEventListener("keydown", (event) => {
    const next = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: points.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    show(next);
  });
  return html("figure", {}, [...captions, holder, readout]);
}
