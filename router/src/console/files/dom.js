// Builds elements. A string is always text, so no name from a timetable can become markup.

/** @typedef {Node | string | false} Child */
/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children.filter((child) => child !== false));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * On a phone each row becomes a card, so each cell carries its heading.
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const head = html("tr", {}, ...headings.map((text) => html("th", { scope: "col" }, text)));
  const body = rows.map((cells) =>
    html("tr", {}, ...cells.map((cell, at) => html("td", { "data-heading": headings[at] }, cell))),
  );
  return html("table", {}, html("thead", {}, head), html("tbody", {}, ...body));
}

/**
 * @param {string} text
 * @param {"good" | "busy" | "bad" | "plain"} tone
 */
export function badge(text, tone = "plain") {
  return html("span", { class: `badge ${tone}` }, text);
}

/** @param {[label: string, value: string][]} pairs */
export function figures(pairs) {
  const each = pairs.map(([label, value]) => html("div", {}, html("dt", {}, label), html("dd", {}, value)));
  return html("dl", { class: "figures" }, ...each);
}

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/** @type {(count: number, thing: string) => string} */
export const counted = (count, thing) => `${number(count)} ${thing}${count === 1 ? "" : "s"}`;

/**
 * "not yet open" from SALE_STATE_NOT_YET_OPEN.
 * @param {string} name
 * @param {string} prefix
 */
export const words = (name, prefix) => name.slice(prefix.length).toLowerCase().replaceAll("_", " ");

/**
 * On the station's own clock.
 * @param {import("./api.js").Call} call
 */
export const clock = (call) => call.localTime.slice(11, 16);

/**
 * @param {string} page
 * @param {Record<string, string>} query
 */
export const link = (page, query) => `#${page}?${new URLSearchParams(query)}`;
