// Numbers, times and lists, as people write them.

/** @type {[name: string, seconds: number][]} */
const UNITS = [
  ["d", 86_400],
  ["h", 3_600],
  ["min", 60],
  ["s", 1],
];

/** @param {number} value */
export const number = (value) => Math.round(value).toLocaleString("en");

/** @type {(count: number, thing: string) => string} */
export const counted = (count, thing) => `${number(count)} ${thing}${count === 1 ? "" : "s"}`;

/** @type {(part: number, whole: number) => string} */
export const percent = (part, whole) => (whole ? `${number((100 * part) / whole)}%` : "–");

/** @param {number[]} values */
export const sum = (values) => values.reduce((all, value) => all + value, 0);

/** @param {string[]} items */
export const allOf = (items) => new Intl.ListFormat("en-GB").format(items);

/** @param {string[]} items */
export const anyOf = (items) => new Intl.ListFormat("en-GB", { type: "disjunction" }).format(items);

/**
 * "not yet open" from SALE_STATE_NOT_YET_OPEN.
 * @param {string} name
 * @param {string} prefix
 */
export const words = (name, prefix) => name.slice(prefix.length).toLowerCase().replaceAll("_", " ");

/**
 * On the station's own clock.
 * @param {import("./api.js").Call} call
 */
export const clock = (call) => call.localTime.slice(11, 16);

/**
 * "Dunlin 08:00", with any word of a delay or a skipped stop.
 * @param {import("./api.js").Call} call
 */
export function calling(call) {
  const remark = call.skipped ? " (skipped)" : call.expectedLocalTime && ` (expected ${expectedClock(call)})`;
  return `${call.stationName} ${clock(call)}${remark}`;
}

/** @param {import("./api.js").Call} call */
export const expectedClock = (call) => call.expectedLocalTime.slice(11, 16);

/**
 * "2026-12-31 17:45" in the railway's zone, wherever the browser is.
 * @param {number} millis
 * @param {string} timeZone
 */
export const wallTime = (millis, timeZone) => new Date(millis).toLocaleString("sv", { timeZone }).slice(0, 16);

/** @param {string} date YYYY-MM-DD. */
export const weekday = (date) => new Date(date).toLocaleDateString("en", { weekday: "long", timeZone: "UTC" });

/**
 * "1 d 12 h".
 * @param {number} seconds
 */
export function duration(seconds) {
  const parts = UNITS.map(([name, size], at) => {
    const count = Math.floor((seconds % (UNITS[at - 1]?.[1] ?? Infinity)) / size);
    return count ? `${count} ${name}` : "";
  });
  return parts.filter(Boolean).join(" ") || "0 s";
}
