// One run: its totals, the picture of its seats, and its rules.

import { ask, keepFresh } from "./api.js";
import { Chart, USES, sum } from "./chart.js";
import { badge, clock, figures, html, number, table, words } from "./dom.js";

/**
 * @typedef {object} Run
 * @property {import("./api.js").RunId} id
 * @property {string} train
 * @property {string} state
 * @property {import("./chart.js").Leg[]} legs
 * @property {Rule[]} rules
 * @property {number} waitlisted
 * @property {number} refusedPassengers
 */

/** @typedef {{origins: string[], destinations: string[], andBeyond: boolean}} Rides */
/** @typedef {{cars: string[], seats: {car: string, seat: string}[]}} Places */
/**
 * @typedef {object} Rule
 * @property {string} name
 * @property {{rides: Rides, seatClass: string, max: number, used: number}} [quota]
 * @property {{places: Places, rides: Rides}} [reserve]
 * @property {{places: Places, origin: string, destination: string}} [block]
 * @property {string} [releaseBefore] In seconds, with an "s" after them.
 */

const PERIOD_MILLIS = 2_000;

/** @type {import("./api.js").Page} */
export async function runPage(main, query, left) {
  const [heading, totals, rules] = [html("div", { class: "heading" }), html("div"), html("div")];
  const chart = new Chart();
  const refresh = async () => {
    /** @type {{run: Run, places: import("./chart.js").Place[]}} */
    const { run, places } = await ask("run", Object.fromEntries(query), left);
    document.title = `${run.train} on ${run.id.serviceDate} · Railstock`;
    heading.replaceChildren(...title(run));
    totals.replaceChildren(summary(run, places.length));
    rules.replaceChildren(...(run.rules.length ? [ruleTable(run)] : []));
    chart.show(run.legs, places);
  };
  await refresh();
  const key = Object.entries(USES).map(([letter, use]) => html("li", {}, html("i", { class: `use-${letter}` }), use));
  const top = html("div", { class: "top" }, html("h2", {}, "Seats by leg"), html("ul", { class: "key" }, ...key));
  main.replaceChildren(heading, totals, html("section", { class: "card" }, top, ...chart.elements), rules);
  await keepFresh(main, PERIOD_MILLIS, left, refresh);
}

/** @param {Run} run */
function title({ train, id, state, legs }) {
  const [origin, destination] = [legs[0].origin, legs[legs.length - 1].destination];
  const route = `${origin.stationName} ${clock(origin)} → ${destination.stationName} ${clock(destination)}`;
  return [
    html("h1", {}, train),
    badge(words(state, "RUN_STATE_"), state === "RUN_STATE_RUNNING" ? "good" : "bad"),
    html("p", { class: "quiet" }, `${id.serviceDate} · ${route}`),
  ];
}

/**
 * @param {Run} run
 * @param {number} places
 */
function summary({ legs, waitlisted, refusedPassengers }, places) {
  const taken = legs.reduce((all, leg) => all + sum(leg.taken), 0);
  const capacity = legs.reduce((all, leg) => all + sum(leg.capacity), 0);
  const totals = figures([
    ["Seats and berths", number(places)],
    ["Mean load", `${Math.round((100 * taken) / (capacity || 1))}%`],
    ["Parties waiting", number(waitlisted)],
    ["Passengers refused", number(refusedPassengers)],
  ]);
  return html("section", { class: "card" }, totals);
}

/** @param {Run} run */
function ruleTable({ rules }) {
  const rows = rules.map((rule) => [rule.name, effect(rule) + lapse(rule)]);
  return html("section", { class: "card" }, html("h2", {}, "Rules"), table(["Name", "What it does"], rows));
}

/** @param {Rule} rule */
function effect({ quota, reserve, block }) {
  if (quota) {
    const tickets = `${quota.seatClass} tickets`.trim();
    return `Sells at most ${quota.max} ${tickets} for ${rides(quota.rides)}, and has sold ${quota.used}`;
  }
  if (reserve) return `Reserves ${places(reserve.places)} for ${rides(reserve.rides)}`;
  if (!block) return "A kind of rule that this page does not know";
  return `Blocks ${places(block.places)} from ${block.origin || "the first stop"} to ${block.destination || "the last"}`;
}

/** @param {Rule} rule */
function lapse({ releaseBefore }) {
  if (!releaseBefore) return "";
  const minutes = Math.round(parseFloat(releaseBefore) / 60);
  return `, until ${minutes % 60 ? `${minutes} min` : `${minutes / 60} h`} before departure`;
}

/** @param {Rides} it */
function rides({ origins, destinations, andBeyond }) {
  const from = origins.length ? ` from ${origins.join(" or ")}` : "";
  const to = destinations.length ? ` to ${destinations.join(" or ")}${andBeyond ? " and beyond" : ""}` : "";
  return from || to ? `rides${from}${to}` : "all rides";
}

/** @param {Places} it */
function places({ cars, seats }) {
  const all = [...cars.map((car) => `car ${car}`), ...seats.map(({ car, seat }) => `${seat} in car ${car}`)];
  return all.slice(0, 12).join(", ") + (all.length > 12 ? ` and ${all.length - 12} more` : "");
}
