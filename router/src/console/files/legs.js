// A table of legs, with bars of passengers against the places that each leg has, one class at a time.

import { html, redraw, table } from "./dom.js";
import { number, percent, sum } from "./text.js";

/** @typedef {{leg: import("./api.js").Leg, capacity: number, counts: number[]}} Row It has a count for each part. */
/** @typedef {{title: string, style: "sold" | "waiting" | "refused"}} Part */

export class LegBars {
  #parts;
  /** @type {Map<string, Row[]>} */ #classes = new Map();
  /** @type {string | undefined} */ #chosen;
  /** @type {Map<string, HTMLElement>} */ #peaks = new Map();
  #choices = html("div", { class: "choices", role: "radiogroup", "aria-label": "Class" });
  #table = html("div", { class: "legs figured" });
  elements;

  /** @param {Part[]} parts */
  constructor(parts) {
    this.#parts = parts;
    const key = [...parts, { title: "Places", style: "capacity" }].map(({ title, style }) =>
      html("li", {}, html("i", { class: style }), title.toLowerCase()),
    );
    this.elements = [html("div", { class: "top" }, this.#choices, html("ul", { class: "key" }, ...key)), this.#table];
  }

  /** @param {Map<string, Row[]>} classes */
  show(classes) {
    this.#classes = classes;
    const size = (/** @type {string} */ name) => sum(classes.get(name)?.map((row) => row.capacity) ?? []);
    const names = [...classes.keys()].sort((one, other) => size(other) - size(one) || one.localeCompare(other));
    if (!classes.has(this.#chosen ?? "")) this.#chosen = names[0];
    redraw(this.#choices, names, () => names.map((name) => this.#choice(name)));
    for (const [name, rows] of classes) {
      const peak = Math.max(0, ...rows.map(({ capacity, counts }) => (capacity ? sum(counts) / capacity : 0)));
      this.#peaks.get(name)?.replaceChildren(`peak ${percent(peak, 1)}`);
    }
    this.#draw();
  }

  /** @param {string} name */
  #choice(name) {
    const [input, peak] = [html("input", { type: "radio", name: "class", value: name }), html("span", { class: "quiet" })];
    input.checked = name === this.#chosen;
    input.addEventListener("change", () => {
      this.#chosen = name;
      this.#draw();
    });
    this.#peaks.set(name, peak);
    return html("label", {}, input, html("b", {}, name), peak);
  }

  #draw() {
    const rows = this.#classes.get(this.#chosen ?? "") ?? [];
    const scale = Math.max(1, ...rows.map(({ capacity, counts }) => Math.max(capacity, sum(counts))));
    const headings = ["Leg", "Against capacity", "Places", ...this.#parts.map((it) => it.title), "Demand"];
    redraw(this.#table, rows, () => [table(headings, rows.map((row) => this.#cells(row, scale)))]);
  }

  /**
   * @param {Row} row
   * @param {number} scale
   */
  #cells({ leg, capacity, counts }, scale) {
    /** @type {(style: string, count: number) => HTMLElement} */
    const piece = (style, count) => {
      const span = html("span", { class: style });
      span.style.width = `${(100 * count) / scale}%`;
      return span;
    };
    const pieces = this.#parts.map((part, at) => piece(part.style, counts[at]));
    const demand = percent(sum(counts), capacity);
    return [
      `${leg.origin.stationName} → ${leg.destination.stationName}`,
      html("div", { class: "bar", "aria-hidden": "true" }, piece("room", capacity), ...pieces, piece("limit", capacity)),
      ...[capacity, ...counts].map(number),
      sum(counts) > capacity ? html("b", { class: "over" }, `▲ ${demand}`) : demand,
    ];
  }
}
