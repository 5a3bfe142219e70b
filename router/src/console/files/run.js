// One run: its heading, and whichever of its tabs the address names.

import { ask, keepFresh } from "./api.js";
import { demandTab } from "./demand.js";
import { badge, html, link, note, redraw } from "./dom.js";
import { historyTab } from "./history.js";
import { planTab } from "./plan.js";
import { seatsTab } from "./seats.js";
import { allOf, calling, duration, wallTime, weekday, words } from "./text.js";
import { Train } from "./train.js";

/**
 * @typedef {object} Snapshot
 * @property {import("./api.js").Run} run
 * @property {Train} train
 * @property {number} nowMillis The clock of the run's shard.
 * @property {string} timeZone
 * @property {string | null} previousDate
 * @property {string | null} nextDate
 */

/**
 * A tab fills `element`, each time that the function which it returns is given the run.
 * @typedef {(element: HTMLElement, query: Query, left: AbortSignal) => (snapshot: Snapshot) => Promise<void>} Tab
 * @typedef {Record<string, string>} Query
 */

/** Counting a run's demand reads all its bookings, so only the seats are refreshed often. */
const TABS = [
  { name: "seats", title: "Seats", open: seatsTab, periodMillis: 2_000 },
  { name: "demand", title: "Demand", open: demandTab, periodMillis: 10_000 },
  { name: "plan", title: "Plan", open: planTab, periodMillis: 10_000 },
  { name: "history", title: "History", open: historyTab, periodMillis: 5_000 },
];

/** @type {import("./api.js").Page} */
export async function runPage(main, query, left) {
  const id = { train: query.get("train") ?? "", date: query.get("date") ?? "" };
  const tab = TABS.find((it) => it.name === query.get("tab")) ?? TABS[0];
  const [heading, days] = [html("div", { class: "heading" }), html("nav", { class: "days", "aria-label": "Other days" })];
  const [time, body] = [note(), html("div", { class: "page" })];
  const show = tab.open(body, Object.fromEntries(query), left);
  const refresh = async () => {
    const { places, ...answer } = await ask("run", id, left);
    /** @type {Snapshot} */
    const snapshot = { ...answer, train: new Train(answer.run, places) };
    const { run, train, nowMillis, timeZone, previousDate, nextDate } = snapshot;
    document.title = `${run.train} on ${run.id.serviceDate} · ${tab.title} · Railstock`;
    redraw(heading, [run.train, run.state, train.calls, disruptions(snapshot)], () => title(snapshot));
    const day = (/** @type {string} */ date) => ({ href: link("/run", { ...id, date, tab: tab.name }) });
    redraw(days, [previousDate, nextDate], () => [
      previousDate !== null && html("a", day(previousDate), `← ${previousDate}`),
      nextDate !== null && html("a", day(nextDate), `${nextDate} →`),
    ]);
    time.textContent = `As of ${wallTime(nowMillis, timeZone)}, ${timeZone}`;
    await show(snapshot);
  };
  await refresh();
  const tabs = TABS.map((it) =>
    html("a", { href: link("/run", { ...id, tab: it.name }), "aria-current": it === tab ? "page" : "false" }, it.title),
  );
  main.replaceChildren(
    html("div", { class: "top" }, heading, days),
    html("div", { class: "top tabs" }, html("nav", { "aria-label": "This run" }, ...tabs), time),
    body,
  );
  await keepFresh(main, tab.periodMillis, left, refresh);
}

/** @param {Snapshot} snapshot */
function title(snapshot) {
  const [{ train, id, state }, { calls }] = [snapshot.run, snapshot.train];
  const route = [calls[0], calls[calls.length - 1]].map(calling).join(" → ");
  return [
    html("h1", {}, train),
    badge(words(state, "RUN_STATE_"), state === "RUN_STATE_RUNNING" ? "good" : "bad"),
    ...disruptions(snapshot).map((text) => badge(text, "busy")),
    note(`${weekday(id.serviceDate)} ${id.serviceDate} · ${route}`),
  ];
}

/** @param {Snapshot} snapshot */
function disruptions({ run: { legs }, train: { calls } }) {
  const delays = calls.map((it) => Date.parse(it.expectedLocalTime || it.localTime) - Date.parse(it.localTime));
  const skipped = calls.filter((it) => it.skipped).map((it) => it.stationName);
  const starts = legs.filter((leg, at) => leg.cancelled && !legs[at - 1]?.cancelled);
  const ends = legs.filter((leg, at) => leg.cancelled && !legs[at + 1]?.cancelled);
  return [
    ...(delays.some(Boolean) ? [`up to ${duration(Math.max(...delays) / 1_000)} late`] : []),
    ...(skipped.length ? [`skips ${allOf(skipped)}`] : []),
    ...starts.map((leg, at) => `cancelled from ${leg.origin.stationName} to ${ends[at].destination.stationName}`),
  ];
}
