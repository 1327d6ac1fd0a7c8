// Tables that sort, filter and open. A row is built only when it is shown.

/** @import { Block, Cell, Rich, Table } from "./page.js" */
import { html, linked, svg } from "./dom.js";

const ROWS_AT_FIRST = 25;
const ROWS_ON_REQUEST = 200;
/** A table with fewer rows has no filter unless its rows open. */
const ROWS_WORTH_FILTERING = 7;
/** @type {Record<string, number>} */
const UNITS = { k: 1e3, M: 1e6, B: 1e9, s: 1, m: 60, h: 3600, d: 86400 };
const collator = new Intl.Collator("en", { numeric: true });

/**
 * @param {Cell | undefined} cell
 * @returns {Rich}
 */
function rich(cell) {
  return typeof cell === "object" ? cell : { text: cell ?? "" };
}

/**
 * The size of a figure as reports write it: `$1,200.50`, `12.3k`, `3m 05s`, `4/5`. A dash sorts lowest.
 * @param {string} text
 */
function magnitude(text) {
  const figure = text.replaceAll(",", "").replace(/ (\(|to ).*/, "");
  const fraction = /^(\d+)\/([1-9]\d*)/.exec(figure);
  if (fraction) return Number(fraction[1]) / Number(fraction[2]);
  const wins = /^(\d+)-(\d+)/.exec(figure);
  if (wins) return Number(wins[1]) - Number(wins[2]);
  const terms = [...figure.matchAll(/(\d+(?:\.\d+)?)([a-zA-Z]?)/g)];
  if (terms.length === 0) return -Number.MAX_VALUE;
  return terms.reduce((sum, [, number, unit = ""]) => sum + Number(number) * (UNITS[unit] ?? 1), 0);
}

/** @param {Cell[]} row */
function searchText(row) {
  const words = row.map(rich).flatMap(({ text, note, anchor, keywords }) => [text, note, anchor, keywords]);
  return words.join(" ").toLowerCase();
}

/**
 * A word of letters must begin a word of `text`, or `high` would find `xhigh`. A part of an id may be anywhere.
 * @param {string} word
 * @returns {(text: string) => boolean}
 */
function finder(word) {
  if (!/^[a-z]+$/.test(word) || /^[a-f]+$/.test(word)) return (text) => text.includes(word);
  const atStart = new RegExp(`(?<![a-z])${word}`);
  return (text) => atStart.test(text);
}

/** @param {Rich} cell */
function timeline({ spans = [], cuts = [] }) {
  const bars = spans.map(([from, to]) =>
    svg("rect", { x: `${from / 10}%`, width: `${Math.max(to - from, 5) / 10}%`, y: 4, height: 10, rx: 2 }),
  );
  const breaks = cuts.map((cut) => svg("line", { x1: `${cut / 10}%`, x2: `${cut / 10}%`, y1: -4, y2: 22 }));
  const label = `At work from ${(spans.at(0)?.[0] ?? 0) / 10}% to ${(spans.at(-1)?.[1] ?? 0) / 10}% of the session`;
  const track = svg("rect", { width: "100%", y: 8.5, height: 1, class: "track" });
  return svg("svg", { class: "timeline", role: "img", "aria-label": label }, [track, ...bars, ...breaks]);
}

/** @param {Rich} cell */
function contents(cell) {
  const { note, share, spans } = cell;
  /** @type {Element[]} */
  const parts = [spans ? timeline(cell) : linked(cell)];
  if (note) parts.push(html("small", {}, [note]));
  if (share !== undefined) {
    const bars = [svg("rect", { width: "100%", class: "track" }), svg("rect", { width: `${100 * share}%` })];
    parts.push(svg("svg", { class: "meter", "aria-hidden": "true" }, bars));
  }
  return parts;
}

/**
 * Lets `table` scroll sideways, and says so while part of it is out of view. Where a narrow screen hides the optional
 * columns, a button brings them back.
 * @param {HTMLTableElement} table
 */
function scrolling(table) {
  const cue = html("small", { class: "cue", hidden: "" }, ["Scroll sideways for more columns →"]);
  const view = html("div", { class: "scroll" }, [table]);
  const update = () => {
    cue.hidden = view.scrollWidth <= view.clientWidth + 1;
    view.classList.toggle("continues", view.scrollLeft + view.clientWidth < view.scrollWidth - 1);
  };
  // A change of layout inside the observer's own call would be reported as a loop.
  const observer = new ResizeObserver(() => requestAnimationFrame(update));
  for (const element of [view, table]) observer.observe(element);
  view.addEventListener("scroll", update);
  if (!table.matches(".list:has(> thead .optional)")) return [cue, view];

  const toggle = html("button", { type: "button", class: "columns" }, ["Show all columns"]);
  toggle.addEventListener("click", () => {
    toggle.textContent = table.classList.toggle("all-columns") ? "Show fewer columns" : "Show all columns";
  });
  return [toggle, cue, view];
}

export class TableView {
  /** The rows that pass the filter, in the order chosen. */
  #rows;
  #limit = ROWS_AT_FIRST;
  /** @type {{column: number, descending: boolean} | undefined} */
  #order;
  /** The rows that have been built, each with what it has opened. @type {Map<Cell[], HTMLElement>} */
  #built = new Map();
  /** @type {Map<Cell[], string> | undefined} */
  #searchTexts;
  #table;
  #renderBlocks;
  #element;
  #head;
  #filter;
  #agent = html("select", { "aria-label": "Agent" });
  #count = html("output", { class: "quiet" });
  #more = html("button", { type: "button", class: "more" }, ["Show more"]);

  /**
   * @param {Table} table
   * @param {(blocks: Block[]) => HTMLElement[]} renderBlocks Draws what a cell opens.
   */
  constructor(table, renderBlocks) {
    this.#table = table;
    this.#renderBlocks = renderBlocks;
    this.#rows = table.rows;
    this.#head = html("thead", {}, [
      html(
        "tr",
        {},
        table.columns.map((_, column) => this.#title(column)),
      ),
    ]);
    this.#element = html("table", { class: table.layout, "aria-label": table.name }, [this.#head]);
    const label = `Filter ${table.name}`;
    this.#filter = html("input", { type: "search", placeholder: label, "aria-label": label });
    this.#filter.addEventListener("input", () => this.#select());
    this.#agent.addEventListener("change", () => this.#select());
    this.#more.addEventListener("click", () => this.#showMore());
  }

  render() {
    const { layout, rows } = this.#table;
    const opens = rows.some((row) => row.some((cell) => rich(cell).opens));
    const agents = [...new Set(rows.flatMap((row) => rich(row[0]).agent ?? []))].sort();
    this.#agent.append(new Option("All agents", ""), ...agents.map((agent) => new Option(agent)));
    const menu = agents.length > 1 ? [this.#agent] : [];
    const hasFilter = layout !== "tree" && (opens || rows.length >= ROWS_WORTH_FILTERING || menu.length > 0);
    const tools = hasFilter ? [html("div", { class: "tools filters" }, [this.#filter, ...menu, this.#count])] : [];
    this.#draw();
    return html("div", { class: "table" }, [...tools, ...scrolling(this.#element), this.#more]);
  }

  /**
   * Opens the row whose anchor ends in `anchor`, as a short id does. Several such rows are only listed.
   * @param {string} anchor
   */
  reveal(anchor) {
    const [row, other] = this.#table.rows.filter((row) => rich(row[0]).anchor?.endsWith(anchor));
    if (!row) return;
    if (other || !this.#built.get(row)?.isConnected) {
      this.#filter.value = anchor;
      this.#agent.value = "";
      this.#select();
    }
    if (other) return this.#filter.focus();
    const button = this.#built.get(row)?.querySelector("button");
    if (button?.ariaExpanded === "false") button.click();
    button?.focus();
    button?.scrollIntoView({ block: "center" });
  }

  /** @param {number} column */
  #classes(column) {
    return this.#table.columns[column]?.slice(1).join(" ") ?? "";
  }

  /** @param {number} column */
  #title(column) {
    const [title = "", kind] = this.#table.columns[column] ?? [];
    const cell = html("th", { scope: "col", class: this.#classes(column) }, [title]);
    const { layout, rows, clock } = this.#table;
    if (clock && rows.some((row) => rich(row[column]).spans)) {
      const times = clock.map((time) => html("span", {}, [time]));
      cell.replaceChildren(html("div", { class: "clock", role: "group", "aria-label": title }, times));
    }
    if (layout === "tree") return cell;
    const button = html("button", { type: "button" }, [title]);
    button.addEventListener("click", () => {
      const descending = this.#order?.column === column ? !this.#order.descending : kind === "number";
      this.#order = { column, descending };
      this.#head.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
      cell.ariaSort = descending ? "descending" : "ascending";
      this.#select();
    });
    cell.replaceChildren(button);
    return cell;
  }

  #select() {
    const finders = this.#filter.value.toLowerCase().split(/\s+/).map(finder);
    this.#searchTexts ??= new Map(this.#table.rows.map((row) => [row, searchText(row)]));
    const passing = [...this.#searchTexts].filter(([, text]) => finders.every((finds) => finds(text)));
    const agent = this.#agent.value;
    this.#rows = this.#sorted(passing.map(([row]) => row).filter((row) => !agent || rich(row[0]).agent === agent));
    this.#limit = ROWS_AT_FIRST;
    this.#draw();
  }

  /** @param {Cell[][]} rows */
  #sorted(rows) {
    if (!this.#order) return rows;
    const { column, descending } = this.#order;
    const isNumber = this.#table.columns[column]?.[1] === "number";
    const keyed = rows.map((row) => {
      const { text } = rich(row[column]);
      return { row, text, size: isNumber ? magnitude(text) : 0 };
    });
    const sign = descending ? -1 : 1;
    keyed.sort((left, right) => sign * (isNumber ? left.size - right.size : collator.compare(left.text, right.text)));
    return keyed.map(({ row }) => row);
  }

  #showMore() {
    const next = this.#rows[this.#limit];
    this.#limit += ROWS_ON_REQUEST;
    this.#draw();
    /** @type {HTMLElement | null | undefined} */
    const control = next && this.#built.get(next)?.querySelector("button, a");
    control?.focus();
  }

  #draw() {
    const { name, layout, rows } = this.#table;
    const shown = layout === "tree" ? this.#rows : this.#rows.slice(0, this.#limit);
    for (const body of [...this.#element.tBodies]) body.remove();
    for (const row of shown) this.#element.append(this.#built.get(row) ?? this.#build(row));
    const [all, passing, visible] = [rows, this.#rows, shown].map(({ length }) => length.toLocaleString("en"));
    const isFiltered = this.#filter.value || this.#agent.value;
    this.#count.value = isFiltered ? `${passing} of ${all} ${name} match` : `${visible} of ${all} ${name}`;
    this.#more.hidden = shown.length === this.#rows.length;
  }

  /** @param {Cell[]} row */
  #build(row) {
    const body = html("tbody");
    const cells = row.map(rich).map((cell, column) => {
      const parts = cell.opens ? [this.#opener(cell, cell.opens, body)] : contents(cell);
      const attributes = { class: `${this.#classes(column)} ${cell.tone ?? ""}` };
      const element = column ? html("td", attributes, parts) : html("th", { ...attributes, scope: "row" }, parts);
      // On a phone and on paper, a grid's cells wrap onto several lines, so each needs its column's title.
      if (column && this.#table.layout === "grid") element.dataset.title = this.#table.columns[column]?.[0];
      element.classList.toggle("none", cell.text === "-");
      if (cell.depth) {
        element.classList.add("child");
        element.style.setProperty("--depth", `${cell.depth}`);
      }
      return element;
    });
    body.append(html("tr", {}, cells));
    this.#built.set(row, body);
    return body;
  }

  /**
   * A button that shows `blocks` under its row, in place of what another cell of that row shows.
   * @param {Rich} cell
   * @param {Block[]} blocks
   * @param {HTMLTableSectionElement} body
   */
  #opener(cell, blocks, body) {
    const button = html("button", { type: "button", class: "opener", "aria-expanded": "false" }, contents(cell));
    button.addEventListener("click", () => {
      const wasOpen = button.ariaExpanded === "true";
      body.rows[0]?.querySelector("[aria-expanded=true]")?.setAttribute("aria-expanded", "false");
      body.rows[1]?.remove();
      if (wasOpen) return;
      button.ariaExpanded = "true";
      const panel = html("div", { class: "panel" }, this.#renderBlocks(blocks));
      body.append(html("tr", { class: "opened" }, [html("td", { colspan: this.#table.columns.length }, [panel])]));
    });
    return button;
  }
}
