// Who changed a run, when, why and how, newest first.

import { ask } from "./api.js";
import { badge, card, html, link, note, redraw } from "./dom.js";
import { effect, period, seatList, stretch } from "./rule-text.js";
import { counted, duration, number, wallTime } from "./text.js";

/**
 * @typedef {object} Change
 * @property {import("./api.js").Car} [addCar]
 * @property {string} [removeCar]
 * @property {import("./rule-text.js").Rule} [putRule]
 * @property {string} [deleteRule]
 * @property {string} [setState]
 * @property {{origin: string, duration: string}} [delay]
 * @property {string} [skipStop]
 * @property {{origin: string, destination: string}} [cancelBetween]
 * @property {{origin: string, destination: string}} [reinstate]
 *
 * @typedef {object} Revision
 * @property {number} revision
 * @property {string} time
 * @property {string} actor
 * @property {string} reason
 * @property {Change[]} changes
 * @property {boolean} byTimetable
 * @property {boolean} renumbered
 * @property {boolean} stopsChanged
 * @property {boolean} retimed
 * @property {boolean} closingTimeChanged
 * @property {number} [standing]
 * @property {number} reseated
 * @property {number} displaced
 */

/** The planner changes dozens of rules at once, so a longer list is folded. */
const LINES = 6;

/** @type {Record<string, string>} */
const STATES = {
  RUN_STATE_RUNNING: "Resumed sales",
  RUN_STATE_SUSPENDED: "Suspended sales",
  RUN_STATE_CANCELLED: "Cancelled the run",
};

/** @type {import("./run.js").Tab} */
export function historyTab(element, { last, ...query }, left) {
  let shown = -1;
  return async (snapshot) => {
    const latest = snapshot.run.revision;
    if (latest === shown) return;
    const end = Math.min(Number(last) || latest, latest);
    /** @type {{changes: Revision[], older: number | null, newer: number}} */
    const { changes, older, newer } = await ask("history", { ...query, last: `${end}` }, left);
    shown = latest;
    // The newest page names no revision, so that it follows new ones.
    const page = (/** @type {number} */ it) => link("/run", it < latest ? { ...query, last: `${it}` } : query);
    const pages = html(
      "nav",
      { class: "days", "aria-label": "Pages of history" },
      end < latest && html("a", { href: page(newer) }, "← Newer"),
      older !== null && html("a", { href: page(older) }, "Older →"),
    );
    const empty = latest ? "These changes were made before histories were kept." : "Nobody has changed this run.";
    redraw(element, [end, page(newer), end < latest], () => [
      card(
        "History",
        changes.length ? html("ol", { class: "history" }, ...changes.map((it) => entry(it, snapshot))) : note(empty),
        pages.childElementCount > 0 && pages,
      ),
    ]);
  };
}

/**
 * @param {Revision} it
 * @param {import("./run.js").Snapshot} snapshot
 */
function entry(it, { train, timeZone }) {
  const facts = [
    it.renumbered && "Changed the train's number",
    it.stopsChanged && "Changed the stops",
    it.retimed && "Changed the times",
    it.closingTimeChanged && "Changed when sales close",
    typeof it.standing === "number" && `Set the standing places to ${number(it.standing)}`,
  ];
  const lines = [
    ...facts.flatMap((fact) => (fact ? [html("li", {}, fact)] : [])),
    ...it.changes.map((change) => html("li", {}, ...describe(change, train))),
  ];
  const rest = lines.length > LINES + 1 ? lines.splice(LINES) : [];
  const who = html(
    "div",
    { class: "badges" },
    html("b", {}, it.actor || "An unnamed caller"),
    it.byTimetable && badge("new timetable"),
    it.reseated > 0 && badge(`${counted(it.reseated, "booking")} reseated`, "busy"),
    it.displaced > 0 && badge(`${counted(it.displaced, "booking")} displaced`, "bad"),
  );
  const time = html("time", { datetime: it.time }, wallTime(Date.parse(it.time), timeZone));
  return html(
    "li",
    {},
    html("div", {}, time, note(`Revision ${it.revision}`)),
    html(
      "div",
      {},
      who,
      it.reason !== "" && html("q", {}, it.reason),
      points(lines),
      rest.length > 0 &&
        html("details", {}, html("summary", {}, `${number(rest.length)} more changes`), points(rest)),
    ),
  );
}

/** @param {HTMLElement[]} lines */
const points = (lines) => html("ul", { class: "points" }, ...lines);

/**
 * @param {Change} change
 * @param {import("./train.js").Train} train
 * @returns {import("./dom.js").Child[]}
 */
function describe(change, train) {
  const { addCar, removeCar, putRule, deleteRule, setState, delay, skipStop, cancelBetween, reinstate } = change;
  if (delay) {
    const seconds = parseFloat(delay.duration);
    return [`Made it ${seconds ? `${duration(seconds)} late` : "on time"} from ${train.station(delay.origin)}`];
  }
  if (skipStop) return [`Had it skip ${train.station(skipStop)}`];
  if (cancelBetween) return [`Cancelled it ${stretch(cancelBetween, train)}`];
  if (reinstate) return [`Reinstated it ${stretch(reinstate, train)}`];
  if (addCar) return [`Coupled car ${addCar.label} (${addCar.type}) ${stretch(addCar, train)}`];
  if (removeCar) return [`Took off car ${removeCar}`];
  if (deleteRule) return ["Deleted the rule ", html("b", {}, deleteRule)];
  if (!putRule) return [STATES[setState ?? ""] ?? "A kind of change that this page does not know"];
  const when = putRule.appliesBefore || putRule.releaseBefore ? `, ${period(putRule)}` : "";
  return ["Set the rule ", html("b", {}, putRule.name), `: ${effect(putRule, train)}${when}`, seatList(putRule, train)];
}
