// What the planner proposes for a run. Planning can take seconds, so it is asked for once, apart from the page.

import { alarm, ask } from "./api.js";
import { badge, card, figures, html, note, table } from "./dom.js";
import { LegBars } from "./legs.js";
import { allOf, clock, counted, number, percent, wallTime } from "./text.js";

/**
 * @typedef {object} Proposal
 * @property {number} revision
 * @property {string[]} learntFrom
 * @property {number} valueWithout In seat-hours.
 * @property {number} valueWith
 * @property {{name: string, description: string, isSet: boolean}[]} rules
 * @property {string[]} delete
 * @property {{seatClass: string, level: number}[]} classes
 * @property {{seatClass: string, index: number, capacity: number, taken: number, forecast: number}[]} legs
 * @property {Advice[]} cars
 * @property {string | null} reason
 *
 * @typedef {object} Advice
 * @property {string} seatClass
 * @property {string} carType
 * @property {number} places
 * @property {string} origin
 * @property {string} destination
 * @property {number} shortBy
 * @property {number} runs
 * @property {string} addCar
 */

/** @typedef {import("./api.js").Run} Run */

/** @type {import("./run.js").Tab} */
export function planTab(element, query, left) {
  /** @type {import("./run.js").Snapshot | undefined} */
  let latest;
  let revision = Infinity;
  const [status, again] = [html("p", { class: "quiet", role: "status" }), html("button", { class: "small" }, "Plan again")];
  const [outdated, result] = [badge("the run has changed since", "busy"), html("div", { class: "page" })];
  element.append(html("div", { class: "heading" }, again, status, outdated), result);

  async function plan() {
    // A button that was really disabled would lose the focus.
    if (!latest || again.ariaDisabled) return;
    [again.ariaDisabled, status.textContent] = ["true", "Planning…"];
    [revision, outdated.hidden] = [Infinity, true];
    try {
      /** @type {Proposal} */
      const proposal = await ask("plan", query, left);
      const { run, nowMillis, timeZone } = latest;
      revision = proposal.revision;
      result.replaceChildren(quotas(proposal, run), ...advice(proposal, run), ...forecast(proposal, run));
      status.textContent = `Planned at ${wallTime(nowMillis, timeZone)} for seat-hours, without --values or --release. This page changes nothing.`;
    } catch (error) {
      result.replaceChildren(alarm(error));
      status.textContent = "";
    }
    again.ariaDisabled = null;
  }

  again.addEventListener("click", plan);
  return async (snapshot) => {
    const isFirst = !latest;
    latest = snapshot;
    outdated.hidden = snapshot.run.revision <= revision;
    if (isFirst) plan();
  };
}

/**
 * @param {Proposal} proposal
 * @param {Run} run
 */
function quotas({ rules, delete: dropped, valueWithout, valueWith, reason }, run) {
  const gain = valueWith - valueWithout;
  const values = figures([
    ["Seat-hours still to sell, without them", number(valueWithout)],
    ["With them", number(valueWith)],
    ["Expected gain", valueWithout ? `${gain < 0 ? "" : "+"}${((100 * gain) / valueWithout).toFixed(1)}%` : number(gain)],
  ]);
  const rows = [
    ...rules.map((it) => [
      html("b", {}, it.name),
      `Sells ${it.description}`,
      it.isSet ? badge("already set") : badge("to set", "good"),
    ]),
    ...dropped.map((name) => [html("b", {}, name), "No longer needed", badge("to delete", "busy")]),
  ];
  const hasChanges = dropped.length > 0 || rules.some((it) => !it.isSet);
  return card(
    "Proposed quotas",
    reason !== null && html("p", {}, `The planner sets no new rule, because ${reason}.`),
    rules.length > 0 && valueWith > 0 && values,
    rows.length > 0 && table(["Name", "What it does", "Change"], rows),
    hasChanges && command("To apply them, with the role operate:", "plan", run.train, run.id.serviceDate, "--apply"),
  );
}

/**
 * @param {Proposal} proposal
 * @param {Run} run
 */
function advice({ cars }, run) {
  const naming = [run.train, run.id.serviceDate, "--departure", clock(run.legs[0].origin)];
  const each = cars.flatMap((it) => [
    html(
      "p",
      {},
      html("b", {}, `Add a car from ${it.origin} to ${it.destination}`),
      `, of the type ${it.carType}, with ${counted(it.places, "place")}.`,
      ` Each of ${counted(it.runs, "earlier run")} had more demand in ${it.seatClass} there than this one has places,`,
      ` by ${number(it.shortBy)} on average on the busiest leg.`,
    ),
    command("To couple it, with the role operate:", "run", ...naming, "--add-car", it.addCar),
  ]);
  return each.length ? [card("Cars", ...each)] : [];
}

/**
 * @param {Proposal} proposal
 * @param {Run} run
 */
function forecast({ legs, classes, learntFrom }, run) {
  if (!classes.length) return [];
  const bars = new LegBars([
    { title: "Sold or held", style: "sold" },
    { title: "Still to ask", style: "waiting" },
  ]);
  const known = legs.filter((it) => it.index < run.legs.length && classes.some((one) => one.seatClass === it.seatClass));
  const rows = known.map((it) => ({
    seatClass: it.seatClass,
    leg: run.legs[it.index],
    capacity: it.capacity,
    counts: [it.taken, Math.round(it.forecast)],
  }));
  bars.show(Map.groupBy(rows, (it) => it.seatClass));
  const levels = allOf(classes.map((it) => `${percent(it.level, 1)} of theirs in ${it.seatClass}`));
  const source = note(`It is learnt from the runs of ${allOf(learntFrom)}. This run's demand is ${levels}.`);
  return [card("Forecast by leg", ...bars.elements, source)];
}

/**
 * @param {string} purpose
 * @param {string[]} words
 */
function command(purpose, ...words) {
  return html("div", {}, note(purpose), html("code", {}, `railstock ${words.map(quoted).join(" ")}`));
}

/**
 * Names come from a timetable, and the command will be pasted into a shell.
 * @param {string} word
 */
const quoted = (word) => (/^[\p{L}\p{N}_,.:=\/-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
