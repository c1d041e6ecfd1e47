// The timeline: a chart of outcomes, and the records.

import { api } from "./api.js";
import { badge, byID, callName, code, el, field, quiet, refill, row, when } from "./dom.js";
import { explain } from "./explanation.js";

const outcomes = /** @type {const} */ (["allow", "ask", "deny"]);

/** The page shown holds the records before this one; 0 is the newest page. */
let before = 0;
let oldestShown = 0;

/** @param {() => void} changed called when the filters or the page change */
export function watchFilters(changed) {
  /** @param {number} seq */
  const turnTo = (seq) => {
    before = seq;
    changed();
  };
  byID("filters").onsubmit = (event) => event.preventDefault();
  byID("filters").oninput = byID("newest").onclick = () => turnTo(0);
  byID("older").onclick = () => turnTo(oldestShown);
}

export async function refreshTimeline() {
  const query = new URLSearchParams({ text: field("search").value.trim(), outcome: field("outcome").value, span: field("span").value, before: String(before) });
  /** @type {import("./api.js").Timeline} */
  const timeline = await api(`timeline?${query}`);
  chart(timeline);
  refill(byID("record-rows"), timeline.records.map((entry) => (entry.kind === "decision" ? decisionRow(entry) : eventRow(entry, timeline.about))));
  oldestShown = timeline.records.at(-1)?.seq ?? 0;
  byID("no-records").hidden = timeline.records.length > 0;
  byID("older").hidden = !timeline.more;
  byID("newest").hidden = before === 0;
}

/** @param {import("./api.js").Entry} entry */
function decisionRow(entry) {
  const effects = entry.requests?.filter(({ resource }) => resource.type !== "Tool") ?? [];
  const decisive = effects.find(({ outcome }) => outcome === entry.outcome) ?? effects[0];
  const open = el("button", { id: `record-${entry.seq}`, className: "link stop", onclick: () => explain(entry.id ?? "") },
    callName(entry) || "unreadable call", " ", decisive && quiet(code(decisive.resource.id.slice(0, 160))));
  return row(when(entry.time), badge(entry.outcome ?? ""), open, quiet(entry.reason, entry.observed && " (not enforced)"), who(entry));
}

/**
 * @param {import("./api.js").Entry} entry
 * @param {Record<string, string>} about
 */
function eventRow(entry, about) {
  const name = entry.kind === "approval" ? entry.event : entry.kind;
  const subject = entry.id ? (Object.hasOwn(about, entry.id) && about[entry.id]) || entry.id : [entry.event, entry.task].filter(Boolean).join(" ");
  return row(when(entry.time), badge(name ?? "", ""), el("span", { className: "quiet", title: entry.id ?? "" }, subject), quiet(entry.message), who(entry));
}

/** @param {import("./api.js").Entry} entry */
const who = (entry) => quiet([entry.by, entry.kind === "decision" && entry.agent, entry.task].filter(Boolean).join(" · "));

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
