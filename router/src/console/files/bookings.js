// A booking, with its tickets and the bookings that it is tied to.

import { badge, html, link, note, table } from "./dom.js";
import { calling, wallTime, words } from "./text.js";

/**
 * @typedef {object} Seating
 * @property {import("./train.js").Seat} [place] A standing ticket has none.
 * @property {string} originId
 * @property {string} destinationId
 * @property {number} originStopIndex
 * @property {number} destinationStopIndex
 *
 * @typedef {object} Ticket
 * @property {number} number
 * @property {string} passengerId
 * @property {string} seatClass
 * @property {string} product
 * @property {string} state
 * @property {Seating[]} seatings
 * @property {string} replacedBy
 *
 * @typedef {object} Booking
 * @property {string} id
 * @property {string} state
 * @property {import("./api.js").RunId} run
 * @property {string} train
 * @property {import("./api.js").Call} origin
 * @property {import("./api.js").Call} destination
 * @property {Ticket[]} tickets
 * @property {string} createTime
 * @property {string} [expireTime]
 * @property {string} reference
 * @property {string} seller
 * @property {string} journeyId
 * @property {string} waitId
 * @property {number} waitlistPosition
 * @property {boolean} misconnected
 * @property {string} replaces
 * @property {string} replacedBy
 */

/** @type {Record<string, "good" | "busy" | "bad">} */
const TONES = { confirmed: "good", held: "busy", waitlisted: "busy", displaced: "bad" };

/** @param {string} text A booking's id, a passenger's or a reference. */
export const lookUp = (text) => html("a", { href: link("/find", { text }) }, text);

/** @param {Booking} booking */
export function stateBadge({ state }) {
  const name = words(state, "BOOKING_STATE_");
  return badge(name, TONES[name]);
}

/**
 * @param {Booking} it
 * @param {string} timeZone
 */
export function bookingEntry(it, timeZone) {
  const time = (/** @type {string} */ instant) => wallTime(Date.parse(instant), timeZone);
  const isOpen = ["BOOKING_STATE_HELD", "BOOKING_STATE_WAITLISTED"].includes(it.state);
  /** @type {[label: string, value: Node | string | false | undefined][]} */
  const facts = [
    ["Booking", lookUp(it.id)],
    ["Reference", it.reference && lookUp(it.reference)],
    ["Seller", it.seller],
    ["Made", time(it.createTime)],
    ["Expires", isOpen && it.expireTime && time(it.expireTime)],
    ["Waitlist position", it.waitlistPosition > 0 && `${it.waitlistPosition}`],
    ["Wait", it.waitId],
    ["Journey", it.journeyId],
    ["Made to replace", it.replaces && lookUp(it.replaces)],
    ["Replaced by", it.replacedBy && lookUp(it.replacedBy)],
  ];
  const fact = (/** @type {string} */ label, /** @type {Node | string} */ value) =>
    html("div", {}, html("dt", {}, label), html("dd", {}, value));
  return html(
    "li",
    {},
    html(
      "div",
      { class: "heading" },
      html("a", { class: "train", href: link("/run", { train: it.run.trainId, date: it.run.serviceDate }) }, it.train),
      stateBadge(it),
      it.misconnected && badge("misconnected", "bad"),
      note(`${it.origin.localTime.slice(0, 10)} · ${calling(it.origin)} → ${calling(it.destination)}`),
    ),
    html("dl", { class: "facts" }, ...facts.flatMap(([label, value]) => (value ? [fact(label, value)] : []))),
    table(["Ticket", "Passenger", "Class", "Place"], it.tickets.map(ticketRow)),
  );
}

/** @param {Ticket} ticket */
function ticketRow({ number, passengerId, seatClass, product, state, seatings, replacedBy }) {
  const places = seatings.map(({ place, originId, destinationId }) => {
    const stretch = seatings.length > 1 ? ` from ${originId} to ${destinationId}` : "";
    return `${place ? `Car ${place.car}, ${place.seat}` : "Standing"}${stretch}`;
  });
  return [
    html("span", { class: "badges" }, `${number}`, state !== "TICKET_STATE_ACTIVE" && badge(words(state, "TICKET_STATE_"))),
    passengerId ? lookUp(passengerId) : "–",
    product ? `${seatClass} (${product})` : seatClass,
    replacedBy ? html("span", {}, "Replaced by ", lookUp(replacedBy)) : places.join("; ") || "–",
  ];
}
