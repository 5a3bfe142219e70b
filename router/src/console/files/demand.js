// A run's demand: who has asked for each leg against its capacity, and the rides that were turned away.

import { ask } from "./api.js";
import { card, html, note, redraw, table } from "./dom.js";
import { LegBars } from "./legs.js";
import { number, percent, sum } from "./text.js";
import { calls } from "./train.js";

/** @typedef {import("./api.js").Leg} Leg */
/** @typedef {{origin: number, destination: number, seatClass: string, sold: number, waited: number, refused: number}} Pair */

const RIDES = 10;

/** @type {import("./run.js").Tab} */
export function demandTab(element, query, left) {
  const bars = new LegBars([
    { title: "Sold or held", style: "sold" },
    { title: "Waiting", style: "waiting" },
    { title: "Refused", style: "refused" },
  ]);
  const rides = html("div", { class: "figured" });
  const meaning = note(
    "Each passenger counts on every leg of the ride. Waiting is those who joined the waitlist and have not been served. ",
    "Refused counts each request, so one who asks again counts again.",
  );
  element.append(card("Demand by leg", ...bars.elements, meaning), card("Rides most often turned away", rides));
  return async () => {
    /** @type {{run: import("./api.js").Run, pairs: Pair[]}} */
    const { run, pairs } = await ask("demand", query, left);
    bars.show(new Map(Object.keys(run.legs[0].capacity).map((name) => [name, rows(name, run.legs, pairs)])));
    redraw(rides, [pairs, calls(run.legs)], () => [turnedAway(pairs, run.legs)]);
  };
}

/**
 * @param {string} seatClass
 * @param {Leg[]} legs
 * @param {Pair[]} pairs
 */
function rows(seatClass, legs, pairs) {
  return legs.map((leg, at) => {
    const across = pairs.filter((it) => it.seatClass === seatClass && it.origin <= at && at < it.destination);
    const counts = [leg.taken[seatClass], sum(across.map((it) => it.waited)), sum(across.map((it) => it.refused))];
    return { leg, capacity: leg.capacity[seatClass], counts };
  });
}

/**
 * @param {Pair[]} pairs
 * @param {Leg[]} legs
 */
function turnedAway(pairs, legs) {
  const unmet = (/** @type {Pair} */ it) => it.waited + it.refused;
  const worst = pairs.filter(unmet).sort((one, other) => unmet(other) - unmet(one)).slice(0, RIDES);
  if (!worst.length) return note("Nobody has been refused, or left on the waitlist.");
  const stations = calls(legs).map((it) => it.stationName);
  const cells = worst.map((it) => [
    `${stations[it.origin]} → ${stations[it.destination]}`,
    it.seatClass,
    ...[it.sold, it.waited, it.refused].map(number),
    percent(it.sold, it.sold + unmet(it)),
  ]);
  return table(["Ride", "Class", "Sold or held", "Waiting", "Refused", "Served"], cells);
}
