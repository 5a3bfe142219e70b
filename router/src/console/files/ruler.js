// The labels above the seat chart. Those that would run into another are left out.

import { html } from "./dom.js";

/** @typedef {{name: string, detail: string, column: number}} Mark */

/** A generous width for a character, in pixels. Measuring each label would lay the page out again. */
const CHARACTER = 8;

/**
 * @param {Mark[]} marks From left to right.
 * @param {number} columns
 * @param {number} pixels
 */
export function ruler(marks, columns, pixels) {
  const left = (/** @type {number} */ at) => (pixels * (marks[at]?.column ?? columns)) / columns;
  const width = (/** @type {string} */ text) => CHARACTER * (text.length + 1);
  let free = 0;
  return marks.flatMap(({ name, detail, column }, at) => {
    if (left(at) < free || left(at) + width(name) - CHARACTER > pixels) return [];
    free = left(at) + width(name);
    const hasRoom = left(at) + width(name + detail) <= left(at + 1);
    const label = html("span", { title: `${name} ${detail}`.trim() }, html("b", {}, name), hasRoom && ` ${detail}`);
    label.style.left = `${(100 * column) / columns}%`;
    return [label];
  });
}
