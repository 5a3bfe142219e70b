// A rule in words, with nothing left out.

import { html } from "./dom.js";
import { allOf, anyOf, counted, duration, number } from "./text.js";

/** @typedef {import("./train.js").Train} Train */
/** @typedef {import("./train.js").Places} Places */
/** @typedef {import("./train.js").Seat} Seat */
/** @typedef {{origins: string[], destinations: string[], andBeyond: boolean}} Rides */
/** @typedef {{products: string[], sellers: string[], exceptProducts?: string[], exceptSellers?: string[]}} Buyers */
/**
 * @typedef {object} Rule
 * @property {string} name
 * @property {Buyers & {rides?: Rides, seatClass: string, max: number, used: number, perLeg: boolean}} [quota]
 * @property {Buyers & {places: Places, rides?: Rides}} [reserve]
 * @property {{places: Places, origin: string, destination: string}} [block]
 * @property {string} [appliesBefore] In seconds, with an "s" after them.
 * @property {string} [releaseBefore] Likewise.
 */

/** A sentence with more seats or ranges than this is too long to read. */
const MOST_RANGES = 8;

/** @param {Rule} rule */
export const placesOf = ({ reserve, block }) => (reserve ?? block)?.places;

/**
 * @param {Rule} rule
 * @param {Train} train
 */
export function effect({ quota, reserve, block }, train) {
  if (quota) {
    const tickets = counted(quota.max, "ticket") + (quota.seatClass && ` in ${quota.seatClass}`);
    return `Sells at most ${tickets}${quota.perLeg ? " on each leg" : ""} for ${rides(quota.rides, train)}${buyers(quota)}`;
  }
  if (reserve) return `Reserves ${places(reserve.places, train)} for ${rides(reserve.rides, train)}${buyers(reserve)}`;
  if (!block) return "A kind of rule that this page does not know";
  return `Blocks ${places(block.places, train)} ${stretch(block, train)}`;
}

/**
 * @param {{origin: string, destination: string}} it
 * @param {Train} train
 */
export function stretch({ origin, destination }, train) {
  if (!origin && !destination) return "on the whole route";
  return `from ${train.station(origin) || "the first stop"} to ${train.station(destination) || "the last stop"}`;
}

/** @param {Rule} rule */
export function period({ appliesBefore, releaseBefore }) {
  const [start, end] = [appliesBefore, releaseBefore].map((it) => it && duration(parseFloat(it)));
  if (start) return `from ${start} ${end ? `until ${end} ` : ""}before departure`;
  return end ? `until ${end} before departure` : "always";
}

/**
 * Every seat of a rule, if its sentence does not name each.
 * @param {Rule} rule
 * @param {Train} train
 */
export function seatList(rule, train) {
  const cars = byCar(placesOf(rule)?.seats ?? [], train);
  const count = cars.flatMap(([, seats]) => seats).length;
  if (count <= MOST_RANGES && count === cars.flatMap(([, seats]) => ranges(seats, train)).length) return false;
  const lines = cars.map(([car, seats]) => html("li", {}, html("b", {}, `Car ${car}: `), seats.map((it) => it.seat).join(", ")));
  return html("details", {}, html("summary", {}, `All ${number(count)} places`), html("ul", {}, ...lines));
}

/**
 * @param {Rides | undefined} it
 * @param {Train} train
 */
function rides(it, train) {
  const [origins, destinations] = [it?.origins ?? [], it?.destinations ?? []].map((labels) =>
    anyOf(labels.map((label) => train.station(label))),
  );
  const from = origins && ` from ${origins}`;
  const to = destinations && ` to ${destinations}${it?.andBeyond ? " and beyond" : ""}`;
  return from || to ? `rides${from}${to}` : "all rides";
}

/** @param {Buyers} it */
function buyers({ products, sellers, exceptProducts = [], exceptSellers = [] }) {
  /** @type {[string, string[]][]} */
  const clauses = [
    ["with the product", products],
    ["with any product but", exceptProducts],
    ["sold by", sellers],
    ["sold by anyone but", exceptSellers],
  ];
  return clauses.map(([start, names]) => (names.length ? `, ${start} ${anyOf(names.map((it) => `“${it}”`))}` : "")).join("");
}

/**
 * @param {Places} it
 * @param {Train} train
 */
function places({ cars, seats }, train) {
  const named = (/** @type {string[]} */ labels) => `${labels.length === 1 ? "car" : "cars"} ${allOf(labels)}`;
  const groups = byCar(seats, train).map(([car, own]) => ({ car, count: own.length, pieces: ranges(own, train) }));
  const some =
    groups.flatMap((it) => it.pieces).length > MOST_RANGES
      ? [`${counted(groups.reduce((all, it) => all + it.count, 0), "place")} in ${named(groups.map((it) => it.car))}`]
      : groups.map(({ car, pieces }) => `${pieces.join(", ")} in car ${car}`);
  return allOf([...(cars.length ? [named(cars)] : []), ...some]);
}

/**
 * Each seat once, in train order.
 * @param {Seat[]} seats
 * @param {Train} train
 */
function byCar(seats, train) {
  const distinct = [...new Set(seats.map((it) => train.places[train.position(it)] ?? it))];
  distinct.sort((one, other) => train.position(one) - train.position(other));
  return [...Map.groupBy(distinct, (it) => it.car)];
}

/**
 * Three or more seats that follow one another in the train become "1A–4D".
 * @param {Seat[]} seats
 * @param {Train} train
 */
function ranges(seats, train) {
  // Such seats lie the same distance from their index in this list.
  const runs = Map.groupBy(seats, (it, at) => (train.position(it) < 0 ? it : train.position(it) - at));
  return [...runs.values()].flatMap((run) => {
    const labels = run.map((it) => it.seat);
    return labels.length < 3 ? labels : [`${labels[0]}${labels[0].includes("-") ? " to " : "–"}${labels.at(-1)}`];
  });
}
