// The JSON that src/report/html writes, where each of these types is explained.

export interface Page {
  lead: Block[];
  sections: { title: string; half: boolean; blocks: Block[] }[];
  sources: [name: string, series: number][];
}

export type Tone = "plain" | "strong" | "quiet" | "good" | "caution" | "bad";

export type Block =
  | { type: "tiles"; tiles: Tile[] }
  | { type: "heading" | "code" | "diff"; text: string }
  | { type: "paragraph"; text: string; tone: Tone }
  | { type: "facts"; facts: [label: string, value: Cell][] }
  | { type: "bullets"; items: string[] }
  | { type: "card"; figure: string; tone: Tone; title: string; blocks: Block[] }
  | { type: "fold"; summary: string; blocks: Block[] }
  | ({ type: "table" } & Table)
  | ({ type: "chart" } & Chart);

export interface Tile {
  label: string;
  figure: string;
  is_lower_bound: boolean;
  note: string;
}

export interface Table {
  name: string;
  columns: [title: string, kind: "text" | "number", squeeze: string][];
  layout: "list" | "grid" | "tree";
  rows: Cell[][];
  clock?: string[];
}

export type Cell = string | Rich;

export interface Rich {
  text: string;
  tone?: Tone;
  note?: string;
  depth?: number;
  share?: number;
  spans?: [from: number, to: number][];
  cuts?: number[];
  opens?: Block[];
  anchor?: string;
  link?: string;
  agent?: string;
  keywords?: string;
}

export type Chart = Days | Shares | Steps | Icicle | Context | Ranges | Frontier;

export interface Series {
  name: string;
  text: string;
}

export interface Days {
  chart: "days";
  title: string;
  series: Series[];
  days: { at: number; values: number[]; total: string; text: string }[];
}

export interface Shares {
  chart: "shares";
  series: Series[];
  bars: { label: string; parts: [share: number, text: string][] }[];
}

export interface Steps {
  chart: "steps";
  title: string;
  steps: [at: number, percent: number][];
  peak: { step: [at: number, percent: number]; text: string; session?: Rich };
}

export interface Icicle {
  chart: "icicle";
  views: { name: string; root: Frame }[];
}

export interface Frame {
  label: string;
  size: number;
  figure: string;
  share: string;
  note: string;
  series?: number;
  parts: Frame[];
}

export interface Context {
  chart: "context";
  points: [request: number, at: number, sizes: number[]][];
  prompts: number[];
  compactions: number[];
}

export interface Ranges {
  chart: "ranges";
  title: string;
  unit: "share" | "seconds";
  series: string[];
  rows: { label: string; ranges: Range[] }[];
}

export interface Range {
  low: number;
  middle: number;
  high: number;
  text: string;
}

export interface Frontier {
  chart: "frontier";
  title: string;
  points: { label: string; cost: number; completion: Range; on_frontier: boolean }[];
}

export interface Tick {
  value: number;
  label: string;
}

/** From a value to its place in pixels. */
export type Scale = (value: number) => number;

export interface Box {
  left: number;
  right: number;
  top: number;
  bottom: number;
}
