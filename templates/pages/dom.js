// Builds elements. A string always becomes a text node, so no name can turn into markup.

/** @typedef {Record<string, string | number>} Attributes */
/** @typedef {Node | string} Child */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} [children]
 */
export function html(tag, attributes = {}, children = []) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} [children]
 */
export function svg(tag, attributes = {}, children = []) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Running text, in which pairs of backticks mark code.
 * @param {string} text
 * @returns {Child[]}
 */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html("code", {}, [part]) : part));
}

/**
 * Text that leads to the row with the anchor `link`, if there is one.
 * @param {{text: string, link?: string}} target
 */
export function linked({ text, link }) {
  return link ? html("a", { href: `#${encodeURIComponent(link)}` }, [text]) : html("span", {}, [text]);
}

/**
 * A picture that is drawn again at each new width, so that its labels keep their size.
 * @param {(width: number) => SVGSVGElement} draw
 */
export function fitted(draw) {
  const holder = html("div", { class: "picture" });
  let drawn = 0;
  new ResizeObserver(() => {
    const width = holder.clientWidth;
    if (width === drawn || width === 0) return;
    drawn = width;
    const picture = draw(width);
    // A page is printed without being drawn again, so there the picture must scale.
    picture.setAttribute("viewBox", `0 0 ${width} ${picture.getAttribute("height")}`);
    holder.replaceChildren(picture);
  }).observe(holder);
  return holder;
}
