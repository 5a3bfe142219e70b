// The shapes of the seat chart. A place is one unit wide, and a leg is one unit high.

import { html, svg } from "./dom.js";

/**
 * Each use has its own bands across a leg's row, from top to bottom, so it does not rest on colour.
 * Unlike hatching, bands can still be seen where a place is narrower than a pixel.
 * @type {Record<string, {name: string, bands: [top: number, height: number][]}>}
 */
export const USES = {
  s: { name: "sold", bands: [[0.04, 0.92]] },
  h: { name: "held", bands: [[0.46, 0.5]] },
  r: { name: "reserved", bands: [[0.04, 0.16], [0.8, 0.16]] },
  b: { name: "blocked", bands: [[0.35, 0.3]] },
  f: { name: "free", bands: [] },
  u: { name: "not coupled", bands: [] },
};

/**
 * A pale ground and the bands of each use.
 * @param {string[]} rows For each leg, the letter of a use in each column.
 */
export function cells(rows) {
  return Object.entries(USES).map(([use, { bands }]) => {
    const ground = svg("path", { class: "ground", d: bars(rows, use, USES.s.bands) });
    return svg("g", { class: `use-${use}` }, ground, svg("path", { d: bars(rows, use, bands) }));
  });
}

/**
 * A path with those bands wherever neighbours in a row have that letter.
 * @param {string[]} rows
 * @param {string} letter
 * @param {[top: number, height: number][]} bands
 */
export function bars(rows, letter, bands) {
  const neighbours = new RegExp(`${letter}+`, "g");
  const each = rows.flatMap((row, leg) =>
    [...row.matchAll(neighbours)].flatMap(({ index, 0: { length } }) =>
      bands.map(([top, height]) => `M${index} ${leg + top}h${length}v${height}h-${length}z`),
    ),
  );
  return each.join("");
}

/**
 * A path with a line between each two of `count` columns.
 * @param {number} first
 * @param {number} count
 * @param {number} legs
 */
export const dividers = (first, count, legs) =>
  Array.from({ length: count - 1 }, (_, at) => `M${first + at + 1} 0v${legs}`).join("");

export function key() {
  const each = Object.entries(USES).map(([use, { name }]) =>
    html("li", {}, svg("svg", { class: `cells key-${use}`, viewBox: "0 0 1 1", "aria-hidden": "true" }, ...cells([use])), name),
  );
  return html("ul", { class: "key" }, ...each);
}
