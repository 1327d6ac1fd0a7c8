// Draws the page from its data.

/** @import { Block, Cell, Chart, Page, Tile } from "./page.js" */
import { frontierChart, rangesChart, sharesChart } from "./comparison-charts.js";
import { contextChart } from "./context-chart.js";
import { html, linked, prose } from "./dom.js";
import { icicleChart } from "./icicle.js";
import { patterns } from "./marks.js";
import { TableView } from "./table.js";
import { daysChart, stepsChart } from "./time-charts.js";

/** The lines of a diff that fit in its box until the reader asks for all. */
const DIFF_LINES_SHOWN = 24;

/** @type {TableView[]} */
const tables = [];

/**
 * @param {Block[]} blocks
 * @returns {HTMLElement[]}
 */
function renderBlocks(blocks) {
  return blocks.map(renderBlock);
}

/**
 * @param {Block} block
 * @returns {HTMLElement}
 */
function renderBlock(block) {
  switch (block.type) {
    case "tiles":
      return html("dl", { class: "tiles" }, block.tiles.map(renderTile));
    case "heading":
      return html("h3", {}, [block.text]);
    case "paragraph":
      return html("p", { class: block.tone }, prose(block.text));
    case "facts":
      return html("dl", { class: "facts" }, block.facts.flatMap(renderFact));
    case "bullets":
      return html(
        "ul",
        {},
        block.items.map((item) => html("li", {}, prose(item))),
      );
    case "code":
      return html("pre", { tabindex: 0 }, [block.text]);
    case "diff":
      return renderDiff(block.text);
    case "card":
      return html("article", {}, [
        html("b", { class: `figure ${block.tone}` }, [block.figure]),
        html("div", {}, [html("h3", {}, [block.title]), ...renderBlocks(block.blocks)]),
      ]);
    case "fold": {
      const fold = html("details", {}, [html("summary", {}, [block.summary])]);
      fold.addEventListener("toggle", () => fold.append(...renderBlocks(block.blocks)), { once: true });
      return fold;
    }
    case "table": {
      const view = new TableView(block, renderBlocks);
      tables.push(view);
      return view.render();
    }
    case "chart":
      return renderChart(block);
  }
}

/** @param {Chart} chart */
function renderChart(chart) {
  switch (chart.chart) {
    case "days":
      return daysChart(chart);
    case "steps":
      return stepsChart(chart);
    case "icicle":
      return icicleChart(chart);
    case "context":
      return contextChart(chart, page.sources);
    case "shares":
      return sharesChart(chart);
    case "ranges":
      return rangesChart(chart);
    case "frontier":
      return frontierChart(chart);
  }
}

/** @param {Tile} tile */
function renderTile({ label, figure, is_lower_bound, note }) {
  const bound = is_lower_bound ? [" ", html("span", { class: "caution" }, ["or more"])] : [];
  return html("div", {}, [
    html("dt", {}, [label]),
    html("dd", {}, [html("b", {}, [figure]), ...bound, html("small", {}, [note])]),
  ]);
}

/** @param {[string, Cell]} fact */
function renderFact([label, value]) {
  const parts = typeof value === "string" ? [value] : [linked(value), value.note ? ` (${value.note})` : ""];
  return [html("dt", {}, [label]), html("dd", {}, parts)];
}

/**
 * Lines keep their + and - signs, so the diff is readable without colour.
 * @param {string} text
 */
function renderDiff(text) {
  let isInHunk = false;
  const lines = text
    .trimEnd()
    .split(/\r?\n/)
    .map((line) => {
      isInHunk = line.startsWith("@@") || (isInHunk && !line.startsWith("diff "));
      const kind = isInHunk ? { "+": "added", "-": "removed", "@": "quiet" }[line.charAt(0)] : "strong";
      return html("span", { class: kind ?? "" }, [`${line}\n`]);
    });
  const diff = html("div", {}, [html("pre", { class: "diff", tabindex: 0 }, [html("div", {}, lines)])]);
  if (lines.length <= DIFF_LINES_SHOWN) return diff;
  const more = html("button", { type: "button", class: "more" }, [
    `Show all ${lines.length.toLocaleString("en")} lines`,
  ]);
  more.addEventListener("click", () => {
    diff.classList.remove("cut");
    diff.querySelector("pre")?.focus({ preventScroll: true });
    more.remove();
  });
  diff.classList.add("cut");
  diff.append(more);
  return diff;
}

/** @param {string} title */
function sectionId(title) {
  return title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-");
}

/** @param {Page["sections"]} sections */
function contentsList(sections) {
  const links = sections.map(({ title }) => html("a", { href: `#${sectionId(title)}` }, [title]));
  return html("nav", { "aria-label": "Sections" }, links);
}

/** @param {Page["sections"][number]} section */
function renderSection({ title, half, blocks }) {
  const id = sectionId(title);
  return html("section", { id, class: half ? "half" : "" }, [html("h2", {}, [title]), ...renderBlocks(blocks)]);
}

/** The page follows the system's theme until this is pressed. */
function themeSwitch() {
  const button = html("button", { type: "button", class: "more" }, ["Light / dark"]);
  button.addEventListener("click", () => {
    const { style } = document.documentElement;
    const isDark = style.colorScheme
      ? style.colorScheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
  });
  return button;
}

/** @param {string} fragment With its `#`. */
function follow(fragment) {
  const anchor = new URLSearchParams(`anchor=${fragment.slice(1)}`).get("anchor");
  if (anchor && !document.getElementById(anchor)) for (const table of [...tables]) table.reveal(anchor);
}

/** @type {Page} */
const page = JSON.parse(document.getElementById("data")?.textContent ?? "");
const lead = html("div", { class: "lead" }, renderBlocks(page.lead));
document.querySelector("header")?.append(themeSwitch(), contentsList(page.sections));
document.querySelector("main")?.replaceChildren(patterns(), lead, ...page.sections.map(renderSection));

follow(location.hash);
addEventListener("hashchange", () => follow(location.hash));
// A click on a link to the current fragment fires no `hashchange`, and must still open its row.
addEventListener("click", ({ target }) => {
  if (target instanceof HTMLAnchorElement && target.hash === location.hash) follow(target.hash);
});
