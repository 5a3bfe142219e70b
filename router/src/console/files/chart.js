// The picture of a run: a row for each leg, a column for each place, and each leg's load beside it.

import { clock, html, svg } from "./dom.js";

/**
 * @typedef {object} Leg
 * @property {import("./api.js").Call} origin
 * @property {import("./api.js").Call} destination
 * @property {Record<string, number>} capacity
 * @property {Record<string, number>} taken
 */
/** @typedef {{car: string, seat: string, seatClass: string, legs: string}} Place `legs` has a use for each. */

/** @type {Record<string, string>} */
export const USES = { s: "sold", h: "held", r: "reserved", b: "blocked", f: "free", u: "not coupled" };

/** @type {Record<string, [places: number, legs: number]>} */
const STEPS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
  PageUp: [-20, 0],
  PageDown: [20, 0],
  Home: [-Infinity, 0],
  End: [Infinity, 0],
};

/** Between two cars, in the width of a place. */
const GAP = 2;

/** @param {Record<string, number>} byClass */
export const sum = (byClass) => Object.values(byClass).reduce((all, count) => all + count, 0);

/** @type {(value: number, count: number) => number} */
const within = (value, count) => Math.max(0, Math.min(value, count - 1));

export class Chart {
  /** @type {Leg[]} */ #legs = [];
  /** @type {Place[]} */ #places = [];
  /** @type {number[]} Where each place is drawn. */ #columns = [];
  /** @type {{place: number, leg: number} | undefined} */ #chosen;

  #stops = html("ol", { class: "stops" });
  #cars = html("div", { class: "cars" });
  #loads = html("ol", { class: "loads", "aria-label": "Load on each leg" });
  #cursor = svg("rect", { class: "cursor", width: 2, height: 1, visibility: "hidden" });
  #picture = svg("svg", { preserveAspectRatio: "none", "aria-hidden": "true" });
  #seats = html(
    "div",
    { class: "seats", tabindex: 0, role: "application", "aria-label": "Seats by leg. The arrow keys move." },
    this.#cars,
    this.#picture,
  );
  #frame = html("div", { class: "chart" }, this.#stops, this.#seats, this.#loads);
  #readout = html("p", { class: "readout", role: "status" }, "Point at a seat, or use the arrow keys.");
  elements = [this.#frame, this.#readout];

  constructor() {
    this.#picture.addEventListener("pointermove", (event) => this.#point(event));
    this.#picture.addEventListener("pointerdown", (event) => this.#point(event));
    this.#seats.addEventListener("keydown", (event) => {
      const step = STEPS[event.key];
      if (!step) return;
      event.preventDefault();
      const from = this.#chosen;
      this.#choose(from ? from.place + step[0] : 0, from ? from.leg + step[1] : 0);
      this.#cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
    });
  }

  /**
   * @param {Leg[]} legs
   * @param {Place[]} places
   */
  show(legs, places) {
    const cars = places.flatMap((it, at) => (it.car === places[at - 1]?.car ? [] : [at]));
    [this.#legs, this.#places] = [legs, places];
    this.#columns = places.map((_, at) => at + GAP * cars.findLastIndex((first) => first <= at));
    const width = (this.#columns.at(-1) ?? 0) + 1;
    this.#frame.style.setProperty("--columns", `${width}`);
    this.#frame.style.setProperty("--legs", `${legs.length}`);

    const calls = [...legs.map((leg) => leg.origin), legs[legs.length - 1].destination];
    const stop = (/** @type {import("./api.js").Call} */ it) =>
      html("li", { title: it.stationName }, html("span", {}, it.stationName), html("time", {}, clock(it)));
    this.#stops.replaceChildren(...calls.map(stop));
    this.#loads.replaceChildren(...legs.map(load));
    this.#cars.replaceChildren(
      ...cars.map((first, at) => {
        const classes = [...new Set(places.slice(first, cars[at + 1]).map((it) => it.seatClass))].join(", ");
        const label = html("span", { title: classes }, html("b", {}, places[first].car), " ", classes);
        label.style.width = `${(100 * ((this.#columns[cars[at + 1]] ?? width) - this.#columns[first])) / width}%`;
        return label;
      }),
    );
    this.#picture.setAttribute("viewBox", `0 0 ${width} ${legs.length}`);
    const rows = legs.map((_, leg) => {
      const row = Array(width).fill(" ");
      places.forEach((place, at) => (row[this.#columns[at]] = place.legs[leg]));
      return row.join("");
    });
    const paths = Object.keys(USES).map((use) => svg("path", { class: `use-${use}`, d: bars(rows, use) }));
    this.#picture.replaceChildren(...paths, this.#cursor);
    if (this.#chosen) this.#choose(this.#chosen.place, this.#chosen.leg);
  }

  /** @param {PointerEvent} event */
  #point({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.#picture.getScreenCTM()?.inverse());
    this.#choose(this.#columns.findLastIndex((column) => column <= x), Math.floor(y));
  }

  /**
   * @param {number} place
   * @param {number} leg
   */
  #choose(place, leg) {
    if (!this.#places.length) return;
    const at = { place: within(place, this.#places.length), leg: within(leg, this.#legs.length) };
    this.#chosen = at;
    this.#cursor.setAttribute("x", `${this.#columns[at.place] - 0.5}`);
    this.#cursor.setAttribute("y", `${at.leg}`);
    this.#cursor.removeAttribute("visibility");
    const { car, seat, seatClass, legs } = this.#places[at.place];
    const { origin, destination } = this.#legs[at.leg];
    const ride = `${origin.stationName} → ${destination.stationName}`;
    const text = `Car ${car}, ${seat} (${seatClass}), ${ride}: ${USES[legs[at.leg]]}`;
    // A screen reader would say it again at each refresh.
    if (text !== this.#readout.textContent) this.#readout.textContent = text;
  }
}

/**
 * A path with a bar wherever neighbours in a row have that use.
 * @param {string[]} rows
 * @param {string} use
 */
function bars(rows, use) {
  const neighbours = new RegExp(`${use}+`, "g");
  const each = rows.flatMap((row, leg) =>
    [...row.matchAll(neighbours)].map(({ index, 0: { length } }) => `M${index} ${leg + 0.03}h${length}v.94h-${length}z`),
  );
  return each.join("");
}

/** @param {Leg} leg */
function load({ origin, capacity, taken }) {
  const [value, max] = [sum(taken), sum(capacity) || 1];
  const byClass = Object.keys(capacity).sort().map((name) => `${name} ${taken[name]} of ${capacity[name]}`);
  const title = `From ${origin.stationName}: ${byClass.join(", ")}`;
  const bar = html("progress", { value, max, "aria-label": title });
  return html("li", { title }, bar, `${Math.round((100 * value) / max)}%`);
}
