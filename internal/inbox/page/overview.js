// The overview: what agents did, by task, and the prompts that came most often.

import { api } from "./api.js";
import { all, badge, byID, code, el, field, quiet, refill } from "./dom.js";
import { explain } from "./explanation.js";
import { facts } from "./parts.js";
import { offerRule } from "./rule.js";

/** @param {import("./api.js").Status} status */
export async function refreshOverview(status) {
  byID("projects").hidden = !status.personal;
  const query = new URLSearchParams({ since: field("since").value, all: String(field("projects").value === "all") });
  /** @type {import("./api.js").Report[]} */
  const reports = await api(`report?${query}`);
  refill(byID("reports"), reports.map((report) => project(report, status)));
}

/**
 * @param {import("./api.js").Report} report
 * @param {import("./api.js").Status} status
 */
function project(report, status) {
  const own = report.project === status.project;
  const idle = report.tasks.length === 0 && !report.problem;
  return el("div", { className: "project" },
    el("h2", {}, report.project, " ", quiet(report.workspace)),
    report.problem && el("p", { className: "banner" }, report.problem),
    idle && el("p", { className: "card empty" }, "No agent made a call in this period."),
    all(report.tasks.map(task)),
    report.prompts.length > 0 && el("div", { className: "card" },
      el("h3", {}, "Asked most often"),
      el("div", { className: "tally prompts" }, all(report.prompts.flatMap((asked) => prompt(asked, own, own && !!status.personal))))));
}

/** @param {import("./api.js").TaskReport} report */
function task(report) {
  return el("div", { className: "card stop", tabIndex: -1 },
    el("div", { className: "row head" },
      el("h3", {}, report.task ? `Task ${report.task}` : "Outside any task"),
      el("span", { className: "row end" },
        badge(`${report.allow} allow`, "allow"), badge(`${report.ask} ask`, "ask"), badge(`${report.deny} deny`, "deny"))),
    facts([
      ["Changed", tally(report.changed)],
      ["Ran", tally(report.ran)],
      ["Reached", tally(report.reached)],
      ["Refused", tally(report.refused)],
      ["Unknown", !!report.unconfirmed && `${report.unconfirmed} went to a host's own prompt, and may have run.`],
    ]));
}

/** @param {number} count */
const times = (count) => el("span", { className: "times" }, `${count}×`);

/** @param {import("./api.js").Tally} list */
function tally({ items, more }) {
  const cells = items.flatMap(({ name, count }) => [times(count), code(name)]);
  if (more) cells.push(el("span", {}), quiet(`and ${more} more`));
  return cells.length > 0 && el("div", { className: "tally" }, all(cells));
}

/**
 * @param {import("./api.js").Prompt} asked
 * @param {boolean} explained whether this inbox has its decision
 * @param {boolean} offered whether its rule can be added here
 */
function prompt({ id, call, count, rule, no_rule }, explained, offered) {
  return [
    times(count),
    el("div", {},
      explained ? el("button", { id: `asked-${id}`, className: "link stop", onclick: () => explain(id) }, code(call)) : code(call),
      el("p", { className: "quiet" }, rule ? `A rule would end it: ${rule.words.join(" ")}` : no_rule)),
    rule && offered ? el("button", { id: `always-${id}`, name: "always", onclick: () => offerRule(id) }, "Always…") : el("span", {}),
  ];
}
