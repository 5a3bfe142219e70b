// The trains between two stations, with what is left on each.

import { Denied, alarm, ask } from "./api.js";
import { badge, figures, go, html, link, table } from "./dom.js";
import { clock, number, wallTime, words } from "./text.js";

/**
 * @typedef {object} Offer
 * @property {string} train
 * @property {{run: import("./api.js").RunId}} ride
 * @property {import("./api.js").Call} origin
 * @property {import("./api.js").Call} destination
 * @property {{saleState: string, classes: {seatClass: string, available: number}[]}} [availability]
 */

const DAY_MILLIS = 86_400_000;

/** @type {import("./api.js").Page} */
export async function searchPage(main, query, left) {
  document.title = "Trains · Railstock";
  const { timetable, now } = await ask("timetable", {}, left);
  const today = wallTime(Date.parse(now), timetable.timeZone).slice(0, 10);
  const asked = {
    origin: query.get("origin") ?? "",
    destination: query.get("destination") ?? "",
    date: query.get("date") ?? (today < timetable.firstDate ? timetable.firstDate : today),
  };
  const results = html("section", { class: "card", tabindex: -1, "aria-label": "Results" });
  const search = form(asked, left);
  main.replaceChildren(html("h1", {}, "Trains"), search, results);
  if (!asked.origin) {
    search.querySelector("input")?.focus();
    return results.append(summary(timetable));
  }
  try {
    const { offers, hint } = await ask("search", asked, left);
    results.append(offers.length ? list(offers) : html("p", {}, `No train runs between them on that day. ${hint}`));
  } catch (error) {
    if (error instanceof Denied) throw error;
    results.append(alarm(error));
  }
  results.focus({ preventScroll: true });
}

/** @param {{version: number, stations: number, trains: number, runs: number, lastDate: string}} it */
function summary(it) {
  if (it.version === 0) return html("p", {}, "There is no timetable yet. Load one with railstock import.");
  return figures([
    ["Stations", number(it.stations)],
    ["Trains", number(it.trains)],
    ["Runs", number(it.runs)],
    ["Timetable until", it.lastDate],
  ]);
}

/**
 * @param {Record<string, string>} asked
 * @param {AbortSignal} left
 */
function form(asked, left) {
  const [origin, destination] = ["origin", "destination"].map((name) =>
    html("input", { name, value: asked[name], list: `${name}s`, required: "", autocomplete: "off" }),
  );
  const date = html("input", { name: "date", type: "date", value: asked.date, required: "" });
  const element = html(
    "form",
    { class: "card search" },
    html("label", {}, "From", origin, suggestions(origin, left)),
    html("label", {}, "To", destination, suggestions(destination, left)),
    html("label", {}, "Date", date),
    html("button", { class: "primary" }, "Search"),
  );
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    go(link("/", { origin: origin.value, destination: destination.value, date: date.value }));
  });
  return element;
}

/**
 * @param {HTMLInputElement} input
 * @param {AbortSignal} left
 */
function suggestions(input, left) {
  const options = html("datalist", { id: `${input.name}s` });
  input.addEventListener("input", async () => {
    const query = input.value;
    /** @type {{stations: {name: string, city: string}[]}} */
    const { stations } = await ask("stations", { query }, left).catch(() => ({ stations: [] }));
    if (query !== input.value) return;
    options.replaceChildren(...stations.map(({ name, city }) => html("option", { value: name }, city)));
  });
  return options;
}

/** @param {Offer[]} offers */
function list(offers) {
  const rows = offers.map(({ train, ride: { run }, origin, destination, availability }) => {
    const minutes = Math.round((Date.parse(destination.time) - Date.parse(origin.time)) / 60_000);
    const [first, last] = [origin, destination].map((it) => Date.parse(it.localTime.slice(0, 10)));
    const later = last > first ? `+${(last - first) / DAY_MILLIS}` : "";
    return [
      html("a", { class: "train", href: link("/run", { train: run.trainId, date: run.serviceDate }) }, train),
      html("span", {}, html("b", {}, clock(origin)), " ", origin.stationName),
      html("span", {}, html("b", {}, clock(destination), html("sup", {}, later)), " ", destination.stationName),
      `${Math.floor(minutes / 60)} h ${`${minutes % 60}`.padStart(2, "0")}`,
      html("span", { class: "badges" }, ...counts(availability)),
    ];
  });
  return table(["Train", "Departs", "Arrives", "Takes", "Left"], rows);
}

/** @param {Offer["availability"]} availability */
function counts(availability) {
  if (!availability) return [badge("its shard does not answer", "bad")];
  const { saleState, classes } = availability;
  if (saleState !== "SALE_STATE_OPEN") return [badge(words(saleState, "SALE_STATE_"))];
  return classes.map((it) => badge(`${it.seatClass} ${number(it.available)}`, it.available ? "good" : "bad"));
}
