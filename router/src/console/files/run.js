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
 * @property {{name: string, quota?: {max: number, used: number}, reserve?: object}[]} rules
 * @property {number} waitlisted
 * @property {number} refusedPassengers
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
  const rows = rules.map(({ name, quota, reserve }) => [
    name,
    quota ? `A quota, with ${quota.used} of ${quota.max} used` : reserve ? "Reserves places" : "Blocks places",
  ]);
  return html("section", { class: "card" }, html("h2", {}, "Rules"), table(["Name", "What it does"], rows));
}
