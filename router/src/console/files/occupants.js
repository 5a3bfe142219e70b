// Who has the place that is pointed at, on each stretch of the run.

import { alarm, ask } from "./api.js";
import { lookUp, stateBadge } from "./bookings.js";
import { html, redraw } from "./dom.js";
import { isSamePlace } from "./train.js";

/** A pointer that crosses the train must not ask about every seat on its way. */
const REST_MILLIS = 120;

export class Occupants {
  element = html("ul", { class: "occupants", "aria-live": "polite" });
  /** @type {{train: string, date: string}} */ #run;
  /** @type {AbortSignal} */ #left;
  /** @type {import("./api.js").Place | undefined} */ #place;
  /** @type {import("./api.js").Call[]} */ #calls = [];
  /** @type {import("./bookings.js").Booking[]} */ #bookings = [];
  #leg = 0;
  /** @type {AbortController | undefined} The question that is under way. */ #asking;

  /**
   * @param {{train: string, date: string}} run
   * @param {AbortSignal} left
   */
  constructor(run, left) {
    [this.#run, this.#left] = [run, left];
  }

  /**
   * Each refresh of the run makes its places anew, and so the same seat is then asked about again.
   * @param {import("./api.js").Place} place
   * @param {number} leg
   * @param {import("./api.js").Call[]} calls
   */
  show(place, leg, calls) {
    const before = this.#place;
    [this.#place, this.#leg, this.#calls] = [place, leg, calls];
    const isTaken = /[sh]/.test(place.legs);
    if (!isTaken || !isSamePlace(place, before)) {
      this.#asking?.abort();
      [this.#asking, this.#bookings] = [undefined, []];
    }
    if (isTaken && place !== before && !this.#asking) this.#fetch(place);
    this.#draw();
  }

  /** @param {import("./api.js").Place} place */
  async #fetch({ car, seat }) {
    this.#asking = new AbortController();
    const signal = AbortSignal.any([this.#asking.signal, this.#left]);
    await new Promise((resume) => setTimeout(resume, REST_MILLIS));
    const answer = await ask("occupants", { ...this.#run, car, seat }, signal).catch((error) => ({ error }));
    if (signal.aborted) return;
    this.#asking = undefined;
    if (answer.error) return redraw(this.element, `${answer.error}`, () => [html("li", {}, alarm(answer.error))]);
    this.#bookings = answer.bookings;
    this.#draw();
  }

  #draw() {
    const stretches = this.#bookings.flatMap((booking) =>
      booking.tickets
        .filter((ticket) => ticket.state === "TICKET_STATE_ACTIVE")
        .flatMap((ticket) => ticket.seatings.map((seating) => ({ booking, ticket, ...seating })))
        .filter((it) => isSamePlace(it.place, this.#place)),
    );
    stretches.sort((one, other) => one.originStopIndex - other.originStopIndex);
    const chosen = stretches.findIndex((it) => it.originStopIndex <= this.#leg && this.#leg < it.destinationStopIndex);
    const name = (/** @type {string} */ id) => this.#calls.find((it) => it.stationId === id)?.stationName ?? id;
    redraw(this.element, [stretches, chosen], () =>
      stretches.map(({ booking, ticket, originId, destinationId }, at) =>
        html(
          "li",
          { "aria-current": `${at === chosen}` },
          html("span", {}, `${name(originId)} → ${name(destinationId)}:`),
          ticket.passengerId ? lookUp(ticket.passengerId) : html("span", {}, "no passenger id"),
          stateBadge(booking),
          lookUp(booking.id),
          booking.seller !== "" && html("span", {}, `sold by ${booking.seller}`),
        ),
      ),
    );
  }
}
