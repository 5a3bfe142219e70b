// One box that finds a train by its number, a booking by its id, and bookings by passenger or reference.

import { Denied, Missing, alarm, ask } from "./api.js";
import { bookingEntry } from "./bookings.js";
import { card, go, html, link, note, table } from "./dom.js";
import { counted } from "./text.js";

/**
 * @typedef {object} Schedule
 * @property {string} trainId
 * @property {string} train
 * @property {string} shownDate That of its next run, unless another was asked for.
 * @property {string[]} serviceDates
 * @property {{stationName: string, arrival: string, departure: string}[]} stops
 */

/** The longest that each can be, in bytes. Longer text is not looked for there. */
const LONGEST = { passenger: 128, reference: 256 };

/** @type {import("./api.js").Page} */
export async function findPage(main, query, left) {
  document.title = "Find · Railstock";
  const { timeZone } = (await ask("timetable", {}, left)).timetable;
  const [text, date] = [query.get("text") ?? "", query.get("date") ?? ""];
  const results = html("section", { class: "page", tabindex: -1, "aria-label": "Results" });
  const search = form(text, date);
  main.replaceChildren(html("h1", {}, "Find"), search, results);
  if (!text) return search.querySelector("input")?.focus();

  const searches = await Promise.allSettled([
    trains(text, date, left),
    oneBooking(text, timeZone, left),
    bookings("Bookings of this passenger", "passenger", text, timeZone, left),
    bookings("Bookings with this reference", "reference", text, timeZone, left),
  ]);
  const found = searches.flatMap((it) => (it.status === "fulfilled" && it.value ? [it.value] : []));
  /** @type {Error[]} */
  const errors = searches.flatMap((it) => (it.status === "rejected" && !(it.reason instanceof Missing) ? [it.reason] : []));
  const failures = new Set(errors.filter((it) => !(it instanceof Denied)).map((it) => it.message));
  results.append(...[...failures].map(alarm), ...found);
  if (!found.length && !failures.size) {
    results.append(html("p", { class: "card" }, "Nothing was found. An id or a reference must match whole, in the same case."));
  }
  if (errors.some((it) => it instanceof Denied)) {
    results.append(note("Only trains were looked for. Bookings need the role trade, staff or operate."));
  }
  results.focus({ preventScroll: true });
}

/**
 * @param {string} text
 * @param {string} date
 */
function form(text, date) {
  const box = html("input", { name: "text", value: text, required: "", autocomplete: "off" });
  const day = html("input", { name: "date", type: "date", value: date });
  const element = html(
    "form",
    { class: "card search find" },
    html("label", {}, "Train number, booking id, passenger id or reference", box),
    html("label", {}, "Date, for a train", day),
    html("button", { class: "primary" }, "Find"),
  );
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    go(link("/find", { text: box.value.trim(), date: day.value }));
  });
  return element;
}

/**
 * @param {string} train
 * @param {string} date
 * @param {AbortSignal} left
 */
async function trains(train, date, left) {
  /** @type {{schedules: Schedule[]}} */
  const { schedules } = await ask("train", { train, date }, left);
  const rows = schedules.map(({ trainId, train, shownDate, serviceDates, stops }) => {
    const [first, last] = [stops[0], stops[stops.length - 1]];
    return [
      html("a", { class: "train", href: link("/run", { train: trainId, date: shownDate }) }, train),
      shownDate,
      html("span", {}, html("b", {}, first.departure.slice(11, 16)), " ", first.stationName),
      html("span", {}, html("b", {}, last.arrival.slice(11, 16)), " ", last.stationName),
      `${counted(serviceDates.length, "day")}, until ${serviceDates.at(-1)}`,
    ];
  });
  const headings = ["Train", "Date", "Departs", "Arrives", "Runs on"];
  return card("Trains", rows.length ? table(headings, rows) : note(`${train} does not run on ${date}.`));
}

/**
 * @param {string} id
 * @param {string} timeZone
 * @param {AbortSignal} left
 */
async function oneBooking(id, timeZone, left) {
  return card("Booking", html("ol", { class: "bookings" }, bookingEntry(await ask("booking", { id }, left), timeZone)));
}

/**
 * Gives nothing if there are none.
 * @param {string} title
 * @param {keyof LONGEST} key
 * @param {string} text
 * @param {string} timeZone
 * @param {AbortSignal} left
 */
async function bookings(title, key, text, timeZone, left) {
  if (new TextEncoder().encode(text).length > LONGEST[key]) return;
  const [list, more] = [html("ol", { class: "bookings" }), html("button", { class: "small" }, "Show more")];
  const problem = html("div");
  let page = "";
  const extend = async () => {
    const before = list.childElementCount;
    // A page may be empty, and still have a next.
    do {
      /** @type {{bookings: import("./bookings.js").Booking[], nextPageToken: string}} */
      const found = await ask("bookings", { [key]: text, page }, left);
      list.append(...found.bookings.map((it) => bookingEntry(it, timeZone)));
      page = found.nextPageToken;
    } while (page && list.childElementCount === before);
    if (!page) more.remove();
  };
  const element = card(title, list, html("div", {}, problem, more));
  more.addEventListener("click", async () => {
    if (more.ariaDisabled) return;
    more.ariaDisabled = "true";
    problem.replaceChildren();
    await extend().catch((error) => problem.append(alarm(error)));
    more.ariaDisabled = null;
  });
  await extend();
  return list.childElementCount ? element : undefined;
}
