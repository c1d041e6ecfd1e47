// The dialog that explains one decision.

import { api, messageOf } from "./api.js";
import { badge, callName, code, dotted, el, quiet, showDialog, warn, when } from "./dom.js";
import { effects, facts, fields, names } from "./parts.js";

/**
 * Returns a call as it was made, on a button that explains it.
 * @param {string} id the button's
 * @param {import("./api.js").Call} call
 */
export const callLink = (id, call) =>
  el("button", { id, className: "link", onclick: () => explain(call.id) }, call.name || "unreadable call", " ", quiet(code(call.made)));

/** @param {string} id a decision's */
export async function explain(id) {
  try {
    show(await api(`decisions/${encodeURIComponent(id)}`));
  } catch (error) {
    warn(messageOf(error));
  }
}

/** @param {import("./api.js").Explanation} explanation */
function show({ decision, result, fields: list }) {
  const { agent, by, profile, task, door, requests = [] } = decision;
  showDialog([badge(decision.outcome ?? ""), " ", callName(decision)], facts([
    ["Why", decision.message],
    ["Observed", decision.observed && "The call ran all the same."],
    ["Sandbox", decision.contained && "The call was judged to run inside it."],
    ["Effects", effects(requests, reasons)],
    ["Arguments", fields(list, requests)],
    ["Agent", dotted(agent, by && `for ${by}`, profile && `profile ${profile}`, task && `task ${task}`)],
    ["Grants", decision.grants && code(decision.grants.join(", "))],
    ["Request", decision.approval && code(decision.approval)],
    ["Result", result && ending(result)],
    ["Changed", names(result?.changed)],
    ["Reached", names(result?.reached)],
    ["Refused", effects(result?.refused ?? [], reasons)],
    ["Not listed", !!result?.omitted && `${result.omitted} more changes, hosts or refusals`],
    ["Decision", el("span", {}, code(decision.id ?? ""), quiet(" at ", when(decision.time), door && `, through ${door}`))],
  ]));
}

/** @param {import("./api.js").Result} result */
function ending({ success, duration_us, event, message = "" }) {
  if (event === "declined") return "It was declined at the host's prompt, and did not run.";
  return `${success ? "Succeeded" : "Failed"}${duration_us ? ` in ${duration_us / 1000} ms` : ""}. ${message}`;
}

/** @param {import("./api.js").Effect} effect */
function reasons({ policies, findings, remedy }) {
  const lines = findings?.map(finding) ?? (policies ?? []).map((policy) => el("p", { className: "quiet" }, "by ", code(policy)));
  return remedy ? [...lines, el("p", { className: "remedy" }, "To allow it: ", remedy)] : lines;
}

/** @param {import("./api.js").Finding} finding */
function finding({ policy, layer, file, line, effect, clause, error }) {
  const verb = error ? "failed on" : effect === "forbid" ? "applies" : "needs";
  return el("p", { className: "quiet" },
    `${effect} `, code(policy), layer && ` of the ${layer} layer`, file && ` (${file}:${line})`,
    ` ${verb} `, clause && code(clause), error && `: ${error}`);
}
