// The picture of a run: a row for each leg, a column for each place, and each leg's load beside it.
// It shows the whole train, or one car with its seats' labels.

import { html, redraw, svg } from "./dom.js";
import { USES, bars, cells, dividers, key } from "./drawing.js";
import { ruler } from "./ruler.js";
import { allOf, calling, clock, expectedClock, percent, sum } from "./text.js";
import { calls } from "./train.js";

/** @typedef {import("./api.js").Leg} Leg */
/** @typedef {import("./api.js").Place} Place */
/** @typedef {{label: string, classes: string, first: number, count: number, column: number}} Car */

/** Between two cars, as a share of the train's length. */
const GAP = 0.004;
const HINT = "Point at a seat, or use the arrow keys, to see who has it. A click or Enter enlarges its car.";

/** @type {(value: number, count: number) => number} */
const within = (value, count) => Math.max(0, Math.min(value, count - 1));

export class Chart {
  /** @type {Leg[]} */ #legs = [];
  /** @type {Place[]} */ #places = [];
  /** @type {Car[]} */ #cars = [];
  /** @type {number[]} Where each place is drawn. */ #columns = [];
  /** @type {Map<string, Set<number>>} The places that each rule names. */ #rules = new Map();
  /** @type {string | undefined} */ #highlighted;
  /** @type {Car | undefined} The one car that is shown. */ #enlarged;
  /** @type {{place: number, leg: number} | undefined} */ #chosen;

  #zoom = html("select", { "aria-label": "Cars shown" });
  #stops = html("ol", { class: "stops" });
  #labels = html("div", { class: "cars" });
  #loads = html("ol", { class: "loads", "aria-label": "Load on each leg" });
  #cells = svg("g");
  #lines = svg("path", { class: "lines" });
  #veil = svg("path", { class: "veil" });
  #cursor = svg("rect", { class: "cursor", width: 1, height: 1, visibility: "hidden" });
  #picture = svg("svg", { class: "cells", preserveAspectRatio: "none", "aria-hidden": "true" });
  #seats = html(
    "div",
    { class: "seats", tabindex: 0, role: "application", "aria-label": `Seats by leg. ${HINT}` },
    this.#labels,
    this.#picture,
  );
  #frame = html("div", { class: "chart" }, this.#stops, this.#seats, this.#loads);
  #status = html("p", { role: "status" }, HINT);
  #readout = html("div", { class: "readout" }, this.#status);
  #occupants;
  element = html(
    "section",
    { class: "card" },
    html("div", { class: "top" }, html("div", { class: "heading" }, html("h2", {}, "Seats by leg"), this.#zoom), key()),
    this.#frame,
    this.#readout,
  );

  /** @param {import("./occupants.js").Occupants} occupants */
  constructor(occupants) {
    this.#occupants = occupants;
    this.#readout.append(occupants.element);
    this.#picture.append(this.#cells, this.#lines, this.#veil, this.#cursor);
    this.#zoom.addEventListener("change", () => this.#enlarge(this.#cars[this.#zoom.selectedIndex - 1]));
    this.#picture.addEventListener("pointermove", (event) => this.#point(event));
    this.#seats.addEventListener("click", (event) => {
      this.#point(event);
      // A finger has no other way to point, so a tap on an enlarged car only chooses a seat.
      const isTouch = event instanceof PointerEvent && event.pointerType === "touch";
      if (!isTouch || !this.#enlarged) this.#toggle();
    });
    this.#seats.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => this.#label()).observe(this.#seats);
  }

  /**
   * @param {Leg[]} legs
   * @param {Place[]} places
   * @param {Map<string, Set<number>>} rules
   */
  show(legs, places, rules) {
    [this.#legs, this.#places, this.#rules, this.#cars] = [legs, places, rules, cars(places)];
    this.#columns = this.#cars.flatMap((car) => Array.from({ length: car.count }, (_, at) => car.column + at));
    this.#frame.style.setProperty("--legs", `${legs.length}`);
    redraw(this.#stops, calls(legs), () => calls(legs).map(stop));
    redraw(this.#loads, legs, () => legs.map(load));
    redraw(this.#zoom, this.#cars, () => [
      html("option", {}, "Whole train"),
      ...this.#cars.map((car) => html("option", {}, `Car ${car.label}, ${car.classes}`)),
    ]);
    redraw(this.#cells, places, () => cells(legs.map((_, leg) => this.#row((at) => places[at].legs[leg]))));
    this.#enlarge(this.#cars.find((car) => car.label === this.#enlarged?.label));
    this.#fade();
  }

  /**
   * Fades every place that the rule does not name.
   * @param {string | undefined} rule
   */
  highlight(rule) {
    this.#highlighted = rule;
    this.#fade();
    if (rule === undefined) return;
    // Its places may be in any car.
    this.#enlarge(undefined);
    this.element.scrollIntoView({ block: "nearest" });
  }

  #fade() {
    const named = this.#highlighted === undefined ? undefined : this.#rules.get(this.#highlighted);
    const row = named ? this.#row((at) => (named.has(at) ? " " : "v")) : "";
    this.#veil.setAttribute("d", bars([row], "v", [[0, this.#legs.length]]));
  }

  get #width() {
    return (this.#columns.at(-1) ?? 0) + 1;
  }

  /** @param {(place: number) => string} letter */
  #row(letter) {
    const row = Array(this.#width).fill(" ");
    this.#columns.forEach((column, place) => (row[column] = letter(place)));
    return row.join("");
  }

  /** @param {number} place */
  #carOf(place) {
    return this.#cars.findLastIndex((car) => car.first <= place);
  }

  #toggle() {
    this.#enlarge(this.#enlarged ? undefined : this.#cars[this.#carOf(this.#chosen?.place ?? 0)]);
  }

  /** @param {Car | undefined} car */
  #enlarge(car) {
    this.#enlarged = car;
    const index = car ? this.#cars.indexOf(car) + 1 : 0;
    if (this.#zoom.selectedIndex !== index) this.#zoom.selectedIndex = index;
    this.#picture.setAttribute("viewBox", `${car?.column ?? 0} 0 ${car?.count ?? this.#width} ${this.#legs.length}`);
    this.#frame.style.setProperty("--enlarged-places", `${car?.count ?? 0}`);
    this.#lines.setAttribute("d", car ? dividers(car.column, car.count, this.#legs.length) : "");
    this.#label();
    if (this.#chosen) this.#choose(this.#inView(this.#chosen.place), this.#chosen.leg);
  }

  /**
   * The nearest place that is shown.
   * @param {number} place
   */
  #inView(place) {
    const { first, count } = this.#enlarged ?? { first: 0, count: this.#places.length };
    return first + within(place - first, count);
  }

  /** Names the cars, or the seats of the enlarged one. */
  #label() {
    const [car, pixels] = [this.#enlarged, this.#labels.clientWidth];
    const marks = car
      ? this.#places.slice(car.first, car.first + car.count).map((it, column) => ({ name: it.seat, detail: "", column }))
      : this.#cars.map((it) => ({ name: it.label, detail: it.classes, column: it.column }));
    redraw(this.#labels, [marks, pixels], () => ruler(marks, car?.count ?? this.#width, pixels));
  }

  /** @param {MouseEvent} event */
  #point({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.#picture.getScreenCTM()?.inverse());
    this.#choose(this.#inView(this.#columns.findLastIndex((column) => column <= x)), Math.floor(y));
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { place, leg } = this.#chosen ?? { place: this.#inView(0), leg: 0 };
    const car = (/** @type {number} */ step) => this.#cars[this.#carOf(place) + step]?.first ?? place;
    // The first arrow only shows the cursor.
    const step = this.#chosen ? 1 : 0;
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowLeft: () => this.#choose(place - step, leg),
      ArrowRight: () => this.#choose(place + step, leg),
      ArrowUp: () => this.#choose(place, leg - step),
      ArrowDown: () => this.#choose(place, leg + step),
      PageUp: () => this.#choose(car(-1), leg),
      PageDown: () => this.#choose(car(1), leg),
      Home: () => this.#choose(0, leg),
      End: () => this.#choose(Infinity, leg),
      Enter: () => this.#toggle(),
      Escape: () => this.#enlarge(undefined),
    };
    if (!actions[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
    if (!this.#chosen) return;
    if (this.#enlarged) this.#enlarge(this.#cars[this.#carOf(this.#chosen.place)]);
    this.#cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /**
   * @param {number} place
   * @param {number} leg
   */
  #choose(place, leg) {
    if (!this.#places.length) return;
    const at = { place: within(place, this.#places.length), leg: within(leg, this.#legs.length) };
    this.#chosen = at;
    this.#cursor.setAttribute("x", `${this.#columns[at.place]}`);
    this.#cursor.setAttribute("y", `${at.leg}`);
    this.#cursor.removeAttribute("visibility");
    const { car, seat, seatClass, legs } = this.#places[at.place];
    const { origin, destination } = this.#legs[at.leg];
    const ride = `${origin.stationName} → ${destination.stationName}`;
    const rules = [...this.#rules].flatMap(([name, places]) => (places.has(at.place) ? [name] : []));
    const named = rules.length ? `. Named by ${allOf(rules)}` : "";
    const text = `Car ${car}, ${seat} (${seatClass}), ${ride}: ${USES[legs[at.leg]].name}${named}`;
    // A screen reader would say it again at each refresh.
    if (text !== this.#status.textContent) this.#status.textContent = text;
    this.#occupants.show(this.#places[at.place], at.leg, calls(this.#legs));
  }
}

/**
 * @param {Place[]} places
 * @returns {Car[]}
 */
function cars(places) {
  const gap = Math.ceil(GAP * places.length);
  const firsts = places.flatMap((it, at) => (it.car === places[at - 1]?.car ? [] : [at]));
  return firsts.map((first, at) => {
    const own = places.slice(first, firsts[at + 1]);
    const classes = [...new Set(own.map((it) => it.seatClass))].join(", ");
    return { label: own[0].car, classes, first, count: own.length, column: first + gap * at };
  });
}

/** @param {import("./api.js").Call} call */
function stop(call) {
  const time = call.expectedLocalTime ? html("time", { class: "late" }, expectedClock(call)) : html("time", {}, clock(call));
  return html("li", { title: calling(call), class: call.skipped ? "skipped" : "" }, html("span", {}, call.stationName), time);
}

/** @param {Leg} leg */
function load({ origin, capacity, taken, cancelled }) {
  if (cancelled) return html("li", { class: "over" }, html("span", {}, "cancelled"));
  const [value, max] = [taken, capacity].map((it) => sum(Object.values(it)));
  const byClass = Object.keys(capacity).sort().map((name) => `${name} ${taken[name]} of ${capacity[name]}`);
  const title = `From ${origin.stationName}: ${byClass.join(", ")}`;
  return html("li", { title }, html("progress", { value, max: max || 1, "aria-label": title }), percent(value, max));
}
