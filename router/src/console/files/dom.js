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

/**
 * @param {string} title
 * @param {Child[]} children
 */
export const card = (title, ...children) => html("section", { class: "card" }, html("h2", {}, title), ...children);

/** @param {Child[]} children */
export const note = (...children) => html("p", { class: "quiet" }, ...children);

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Drawing again loses a reader's focus, selection and open lists, so it waits for `data` to change.
 * @param {Element} element
 * @param {unknown} data
 * @param {() => Child[]} draw
 */
export function redraw(element, data, draw) {
  const text = JSON.stringify(data);
  if (drawn.get(element) === text) return;
  element.replaceChildren(...draw().filter((child) => child !== false));
  drawn.set(element, text);
}

/**
 * @param {string} page
 * @param {Record<string, string>} query
 */
export const link = (page, query) => `#${page}?${new URLSearchParams(query)}`;

/**
 * Goes to an address. Going to the same one again is a wish for fresh answers.
 * @param {string} address
 */
export function go(address) {
  if (address === location.hash) dispatchEvent(new Event("hashchange"));
  else location.hash = address;
}
