// The ring, the slots that are moving on it, and the health of each shard.

import { ask, keepFresh } from "./api.js";
import { badge, card, html, note, redraw, svg, table } from "./dom.js";
import { counted, number, words } from "./text.js";

/**
 * @typedef {object} Replica
 * @property {string} address
 * @property {string} role
 * @property {number} lag
 * @property {number} diskUsedBytes
 * @property {boolean} diskFull
 * @property {boolean} clockAstray
 *
 * @typedef {object} Shard
 * @property {string} name
 * @property {string} state
 * @property {number} slots
 * @property {number} wantedSlots
 * @property {number} runs
 * @property {number} bookings
 * @property {Replica[]} nodes
 *
 * @typedef {object} Status
 * @property {string} health
 * @property {string} verdict
 * @property {Shard[]} shards
 * @property {{source: string, target: string, slots: number}[]} moves
 * @property {number} slotsToMove
 * @property {{address: string, shard: string}[]} waiting
 *
 * @typedef {{names: Record<number, string>, owners: number[], wanted: number[], moving: number[]}} Ring
 */

const PERIOD_MILLIS = 1_000;
const COLOURS = 8;

/** @type {Record<string, "good" | "busy" | "bad">} */
const TONES = {
  HEALTH_HEALTHY: "good",
  HEALTH_REBALANCING: "busy",
  HEALTH_DEGRADED: "busy",
  HEALTH_UNAVAILABLE: "bad",
  ROLE_LEADER: "good",
  ROLE_LEARNER: "busy",
  ROLE_DOWN: "bad",
  SHARD_STATE_DRAINING: "busy",
};

/** @type {import("./api.js").Page} */
export async function clusterPage(main, _, left) {
  document.title = "Cluster · Railstock";
  const page = html("div", { class: "page" });
  const refresh = async () => {
    /** @type {{status: Status, ring: Ring}} */
    const { status, ring } = await ask("cluster", {}, left);
    const colour = (/** @type {string} */ name) =>
      `shard-${Math.max(0, status.shards.findIndex((it) => it.name === name)) % COLOURS}`;
    redraw(page, status, () => {
      const health = badge(words(status.health, "HEALTH_"), TONES[status.health]);
      const shards = html("div", { class: "page" }, ...status.shards.map((it) => shardCard(it, colour(it.name))));
      return [
        html("div", { class: "heading" }, html("h1", {}, "Cluster"), health, note(status.verdict)),
        html("div", { class: "cluster" }, ringCard(status, ring, colour), shards),
      ];
    });
  };
  await refresh();
  main.replaceChildren(page);
  await keepFresh(main, PERIOD_MILLIS, left, refresh);
}

/**
 * The slots are grouped by the shard that has them. An outer arc says where those below it will go.
 * @param {Status} status
 * @param {Ring} ring
 * @param {(name: string) => string} colour
 */
function ringCard({ moves, slotsToMove, waiting, shards }, { names, owners, wanted, moving }, colour) {
  const underWay = new Set(moving);
  const slots = owners.map((owner, slot) => [owner, wanted[slot], underWay.has(slot) ? 1 : 0]);
  slots.sort((one, other) => one[0] - other[0] || one[1] - other[1] || one[2] - other[2]);
  const arcs = [];
  let start = 0;
  for (const group of Map.groupBy(slots, String).values()) {
    const [[owner, next, isMoving]] = group;
    const span = { pathLength: slots.length, "stroke-dasharray": `0 ${start} ${group.length} ${slots.length}` };
    arcs.push(svg("circle", { ...span, r: 74, class: `now ${colour(names[owner])}${isMoving ? " moving" : ""}` }));
    if (next !== owner) arcs.push(svg("circle", { ...span, r: 95, class: `next ${colour(names[next])}` }));
    start += group.length;
  }
  const label = `The ring: ${shards.map((it) => `${it.name} has ${it.slots} slots`).join(", ")}`;
  const picture = svg(
    "svg",
    { viewBox: "-100 -100 200 200", class: "ring", role: "img", "aria-label": label },
    svg("g", { transform: "rotate(-90)" }, ...arcs),
    svg("text", { class: "count", y: 2 }, number(slotsToMove || slots.length)),
    svg("text", { y: 18 }, slotsToMove ? "slots to move" : "slots in place"),
  );
  const news = [
    ...moves.map((it) => `Moving ${it.slots} slots from ${it.source} to ${it.target}.`),
    ...waiting.map((it) => `${it.address} waits for the rest of shard ${it.shard}.`),
    ...(slotsToMove ? ["The outer arcs show where slots are going."] : []),
  ];
  return card("Ring", picture, ...news.map((line) => note(line)));
}

/**
 * @param {Shard} shard
 * @param {string} colour
 */
function shardCard({ name, state, slots, wantedSlots, runs, bookings, nodes }, colour) {
  const share = slots === wantedSlots ? number(slots) : `${number(slots)} → ${number(wantedSlots)}`;
  const top = html(
    "div",
    { class: "top" },
    html("h2", {}, html("i", { class: colour }), name, badge(words(state, "SHARD_STATE_"), TONES[state])),
    note(`${share} slots · ${counted(runs, "run")} · ${counted(bookings, "booking")}`),
  );
  const rows = nodes.map(({ address, role, lag, diskUsedBytes, diskFull, clockAstray }) => [
    address,
    html(
      "span",
      { class: "badges" },
      badge(words(role, "ROLE_"), TONES[role]),
      diskFull && badge("disk full", "bad"),
      clockAstray && badge("wrong clock", "bad"),
    ),
    ...(role === "ROLE_DOWN" ? ["–", "–"] : [number(lag), `${(diskUsedBytes / 2 ** 20).toFixed(1)} MiB`]),
  ]);
  return html("section", { class: "card shard" }, top, rows.length > 0 && table(["Node", "Role", "Lag", "Disk"], rows));
}
