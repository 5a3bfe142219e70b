// Asks the router for data, with the token that this tab was given.

import { html } from "./dom.js";

/**
 * @typedef {object} Call
 * @property {string} stationId
 * @property {string} stationName
 * @property {string} time
 * @property {string} localTime
 * @property {string} expectedLocalTime Empty unless the train is late there.
 * @property {boolean} skipped
 */

/** @typedef {{trainId: string, serviceDate: string}} RunId */
/** @typedef {Record<string, number>} ByClass */
/** @typedef {{origin: Call, destination: Call, capacity: ByClass, taken: ByClass, cancelled: boolean}} Leg */
/** @typedef {{label: string, type: string, origin: string, destination: string}} Car */
/** @typedef {{car: string, seat: string, seatClass: string, legs: string}} Place `legs` has a use for each. */

/**
 * @typedef {object} Run
 * @property {RunId} id
 * @property {string} train
 * @property {string} state
 * @property {Car[]} cars
 * @property {Leg[]} legs
 * @property {import("./rule-text.js").Rule[]} rules
 * @property {number} revision
 * @property {number} waitlisted
 * @property {number} refusedPassengers
 */

/**
 * A page fills `main`, and stops its work when `left` is aborted.
 * @typedef {(main: HTMLElement, query: URLSearchParams, left: AbortSignal) => Promise<void>} Page
 */

const TOKEN = "railstock-token";

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (/** @type {string} */ text) => sessionStorage.setItem(TOKEN, text),
  forget: () => sessionStorage.removeItem(TOKEN),
};

/** The router wants a token, or a better one. */
export class Denied extends Error {}

/** There is no such train, run or booking. */
export class Missing extends Error {}

/**
 * @param {string} what
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export async function ask(what, query, signal) {
  const headers = new Headers(token.get() ? { authorization: `Bearer ${token.get()}` } : {});
  const response = await fetch(`data/${what}?${new URLSearchParams(query)}`, { headers, signal }).catch(() => {
    throw new Error("The router does not answer.");
  });
  if (response.ok) return response.json();
  const { message } = await response.json().catch(() => ({ message: `it answered ${response.status}` }));
  if (response.status === 404) throw new Missing(message);
  throw [401, 403].includes(response.status) ? new Denied(message) : new Error(message);
}

/** @param {unknown} error */
export const alarm = (error) =>
  html("p", { class: "alarm", role: "alert" }, error instanceof Error ? error.message : `${error}`);

/**
 * Runs `refresh` until the page is left. While it fails, the old picture stays, under a warning.
 * @param {HTMLElement} main
 * @param {number} periodMillis
 * @param {AbortSignal} left
 * @param {() => Promise<void>} refresh
 */
export async function keepFresh(main, periodMillis, left, refresh) {
  let warning;
  for (;;) {
    await new Promise((resume) => setTimeout(resume, periodMillis));
    if (left.aborted) return;
    if (document.hidden) continue;
    try {
      await refresh();
      warning?.remove();
      warning = undefined;
    } catch (error) {
      if (error instanceof Denied || left.aborted) throw error;
      warning ??= main.insertBefore(alarm(`This is out of date. ${alarm(error).textContent}`), main.firstChild);
    }
  }
}
