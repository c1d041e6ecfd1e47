// The timeline: a chart of outcomes, and the records.

import { api } from "./api.js";
import { badge, byID, dotted, el, field, quiet, refill, row, when } from "./dom.js";
import { callLink } from "./explanation.js";

const outcomes = /** @type {const} */ (["allow", "ask", "deny"]);

/**
 * For each turn to an older page, the record that the page comes before.
 * @type {number[]}
 */
let turns = [];
let oldestShown = 0;

/** @param {() => void} changed called when the filters or the page change */
export function watchFilters(changed) {
  /** @param {number[]} to */
  const turn = (to) => {
    turns = [...new Set(to)];
    changed();
  };
  byID("filters").onsubmit = (event) => event.preventDefault();
  byID("filters").oninput = byID("newest").onclick = () => turn([]);
  byID("newer").onclick = () => turn(turns.slice(0, -1));
  byID("older").onclick = () => turn([...turns, oldestShown]);
}

export async function refreshTimeline() {
  const query = new URLSearchParams({
    text: field("search").value.trim(), outcome: field("outcome").value, span: field("span").value, before: String(turns.at(-1) ?? 0),
  });
  /** @type {import("./api.js").Timeline} */
  const timeline = await api(`timeline?${query}`);
  chart(timeline);
  refill(byID("record-rows"), timeline.records.map((entry) => recordRow(entry, timeline)));
  oldestShown = timeline.records.at(-1)?.seq ?? 0;
  byID("no-records").hidden = timeline.records.length > 0;
  showPager({ newest: turns.length > 1, newer: turns.length > 0, older: timeline.more });
}

/** @param {Record<string, boolean>} shown */
function showPager(shown) {
  const focused = document.activeElement;
  for (const [id, show] of Object.entries(shown)) byID(id).hidden = !show;
  if (focused instanceof HTMLElement && focused.hidden) byID(shown.older ? "older" : "newer").focus();
}

/**
 * @param {import("./api.js").Entry} entry
 * @param {import("./api.js").Timeline} timeline
 */
function recordRow(entry, { calls, about }) {
  const id = entry.id ?? "";
  const call = Object.hasOwn(calls, id) && calls[id];
  const words = Object.hasOwn(about, id) ? about[id] : id || dotted(entry.event, entry.task);
  const subject = call ? callLink(`record-${entry.seq}`, call) : quiet(words);
  subject.classList.toggle("stop", !!call);
  const decided = entry.kind === "decision";
  return row(
    when(entry.time),
    decided ? badge(entry.outcome ?? "") : badge((entry.kind === "approval" && entry.event) || entry.kind, ""),
    decided || !call ? subject : el("div", {}, subject, el("p", { className: "quiet" }, call.why)),
    decided ? quiet(entry.reason, entry.observed && " (not enforced)") : quiet(entry.message),
    quiet(dotted(entry.by, decided && entry.agent, entry.task)));
}

/** @param {import("./api.js").Timeline} timeline */
function chart({ buckets, partial }) {
  const tallest = Math.max(1, ...buckets.map((b) => b.allow + b.ask + b.deny));
  const bars = buckets.flatMap((bucket, i) => {
    let y = tallest;
    return outcomes.filter((outcome) => bucket[outcome] > 0).map((outcome) => {
      y -= bucket[outcome];
      const bar = svg("rect", { class: outcome, x: i + 0.1, y, width: 0.8, height: bucket[outcome] });
      bar.appendChild(svg("title", {})).textContent = `${bucket[outcome]} ${outcome} from ${when(bucket.start).textContent}`;
      return bar;
    });
  });
  byID("chart").setAttribute("viewBox", `0 0 ${buckets.length} ${tallest}`);
  byID("chart").replaceChildren(...bars);
  byID("chart-start").replaceChildren(when(buckets[0].start));
  byID("totals").replaceChildren(
    ...outcomes.map((outcome) => badge(`${buckets.reduce((sum, b) => sum + b[outcome], 0)} ${outcome}`, outcome)),
    quiet(partial && "Only the latest records were searched; knotrust audit list reads them all."));
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function svg(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  return node;
}
