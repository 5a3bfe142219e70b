// A run's first tab: its totals, the chart of its seats, and its rules.

import { Chart } from "./chart.js";
import { figures, html, redraw } from "./dom.js";
import { Occupants } from "./occupants.js";
import { placesOf } from "./rule-text.js";
import { Rules } from "./rules.js";
import { number, percent, sum } from "./text.js";

/** @type {import("./run.js").Tab} */
export function seatsTab(element, query, left) {
  const totals = html("section", { class: "card", "aria-label": "Totals" });
  const chart = new Chart(new Occupants({ train: query.train, date: query.date }, left));
  const rules = new Rules((name) => chart.highlight(name));
  element.append(totals, chart.element, rules.element);
  return async (snapshot) => {
    const { run, train } = snapshot;
    const pairs = summary(run, train.places.length);
    redraw(totals, pairs, () => [figures(pairs)]);
    const named = new Map();
    for (const rule of run.rules) {
      const places = placesOf(rule);
      if (places) named.set(rule.name, train.positions(places));
    }
    chart.show(run.legs, train.places, named);
    rules.show(snapshot);
  };
}

/**
 * @param {import("./api.js").Run} run
 * @param {number} places
 * @returns {[string, string][]}
 */
function summary({ cars, legs, waitlisted, refusedPassengers }, places) {
  const taken = sum(legs.flatMap((leg) => Object.values(leg.taken)));
  const capacity = sum(legs.flatMap((leg) => Object.values(leg.capacity)));
  return [
    ["Cars", number(cars.length)],
    ["Seats and berths", number(places)],
    ["Mean load", percent(taken, capacity)],
    ["Parties waiting", number(waitlisted)],
    ["Passengers refused", number(refusedPassengers)],
  ];
}
