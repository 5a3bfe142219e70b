// Finds the stations and places that rules name, on one run.

/** @typedef {{car: string, seat: string}} Seat */
/** @typedef {{cars: string[], seats: Seat[]}} Places */

/**
 * Labels match in either case, as they do in the cluster.
 * @param {Seat} it
 */
const key = ({ car, seat }) => `${car}\n${seat}`.toLowerCase();

/** @type {(one: Seat | undefined, other: Seat | undefined) => boolean} */
export const isSamePlace = (one, other) => one !== undefined && other !== undefined && key(one) === key(other);

/** @param {import("./api.js").Leg[]} legs */
export const calls = (legs) => [...legs.map((leg) => leg.origin), legs[legs.length - 1].destination];

export class Train {
  #positions;

  /**
   * @param {import("./api.js").Run} run
   * @param {import("./api.js").Place[]} places
   */
  constructor({ legs }, places) {
    this.calls = calls(legs);
    this.places = places;
    this.#positions = new Map(places.map((place, at) => [key(place), at]));
  }

  /**
   * A rule may name a station by its id, which few people know.
   * @param {string} label
   */
  station(label) {
    return this.calls.find((it) => it.stationId === label)?.stationName ?? label;
  }

  /**
   * The stops that `labels` name. None if one of them is a city, whose stations the page does not know.
   * @param {string[]} labels
   */
  stops(labels) {
    const each = labels.map((label) =>
      this.calls.flatMap((it, at) => (it.stationId === label || it.stationName === label ? [at] : [])),
    );
    return each.every((found) => found.length) ? each.flat() : [];
  }

  /**
   * Where it is in the train, or -1 if it is there no longer.
   * @param {Seat} seat
   */
  position(seat) {
    return this.#positions.get(key(seat)) ?? -1;
  }

  /** @param {Places} it */
  positions({ cars, seats }) {
    const whole = new Set(cars.map((car) => car.toLowerCase()));
    const inCars = this.places.flatMap((it, at) => (whole.has(it.car.toLowerCase()) ? [at] : []));
    return new Set([...inCars, ...seats.map((seat) => this.position(seat)).filter((at) => at >= 0)]);
  }
}
