// The table of a run's rules, with how each of them stands now.

import { badge, card, html, note, redraw, table } from "./dom.js";
import { effect, period, placesOf, seatList } from "./rule-text.js";
import { number } from "./text.js";

/** @typedef {import("./rule-text.js").Rule} Rule */
/** @typedef {import("./train.js").Train} Train */

export class Rules {
  element = html("div", { class: "rules" });
  /** @type {string | undefined} The rule whose places the chart picks out. */ #marked;
  /** @type {HTMLElement[]} */ #states = [];
  #onMark;

  /** @param {(rule: string | undefined) => void} onMark */
  constructor(onMark) {
    this.#onMark = onMark;
  }

  /** @param {import("./run.js").Snapshot} snapshot */
  show({ run: { rules, cars }, train, nowMillis }) {
    // A sale changes only the last column.
    const settings = rules.map((rule) => ({ ...rule, quota: { ...rule.quota, used: 0 } }));
    redraw(this.element, [settings, cars, train.calls], () => {
      if (!rules.length) return [card("Rules", note("This run has no quotas, reservations or blocks."))];
      this.#states = rules.map(() => html("div", { class: "badges" }));
      const rows = rules.map((rule, at) => [
        html("b", {}, rule.name),
        html("div", {}, effect(rule, train), " ", this.#markButton(rule), seatList(rule, train)),
        period(rule),
        this.#states[at],
      ]);
      return [card("Rules", table(["Name", "What it does", "When", "Now"], rows))];
    });
    rules.forEach((rule, at) => this.#states[at].replaceChildren(phase(rule, train, nowMillis), ...usage(rule)));
  }

  /** @param {Rule} rule */
  #markButton(rule) {
    if (!placesOf(rule)) return false;
    const attributes = { class: "small", value: rule.name, "aria-pressed": `${this.#marked === rule.name}` };
    const button = html("button", { ...attributes, "aria-label": `Highlight ${rule.name} on the chart` }, "Highlight");
    button.addEventListener("click", () => {
      this.#marked = this.#marked === rule.name ? undefined : rule.name;
      for (const it of this.element.querySelectorAll("button")) it.ariaPressed = `${it.value === this.#marked}`;
      this.#onMark(this.#marked);
    });
    return button;
  }
}

/**
 * A rule's times go by each ride's own departure, so it starts and lapses stop by stop.
 * @param {Rule} rule
 * @param {Train} train
 * @param {number} nowMillis
 */
function phase({ quota, appliesBefore, releaseBefore }, train, nowMillis) {
  const named = train.stops(quota?.rides?.origins ?? []);
  const origins = train.calls.slice(0, -1).filter((_, at) => !named.length || named.includes(at));
  const secondsLeft = origins.map((it) => (Date.parse(it.time) - nowMillis) / 1_000);
  const pending = secondsLeft.filter((left) => appliesBefore && left > parseFloat(appliesBefore)).length;
  const lapsed = secondsLeft.filter((left) => releaseBefore && left <= parseFloat(releaseBefore)).length;
  if (pending + lapsed === 0) return badge("in force", "good");
  if (lapsed === origins.length) return badge("lapsed");
  if (pending === origins.length) return badge("not yet in force");
  const [first, last] = [origins[lapsed - 1], origins[origins.length - pending]];
  const parts = [
    first && `lapsed for boarding up to ${first.stationName}`,
    last && `not yet in force for boarding from ${last.stationName} on`,
  ];
  return badge(parts.filter(Boolean).join(", "), "busy");
}

/** @param {Rule} rule */
function usage({ quota }) {
  if (!quota) return [];
  const { used, max, perLeg } = quota;
  const text = `${used >= max ? "full: " : ""}${number(used)} of ${number(max)}${perLeg ? " on its busiest leg" : ""}`;
  return [badge(text, used >= max ? "bad" : "plain")];
}
