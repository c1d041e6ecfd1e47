// The dialog that explains one decision.

import { api } from "./api.js";
import { badge, byID, callName, code, el, notify, quiet, visible, when } from "./dom.js";
import { effects, facts, fields } from "./parts.js";

/** @param {string} id a decision's */
export async function explain(id) {
  try {
    show(await api(`decisions/${encodeURIComponent(id)}`));
  } catch (error) {
    notify(/** @type {Error} */ (error).message);
  }
}

/** @param {import("./api.js").Explanation} explanation */
function show({ decision, result, fields: list }) {
  const who = [decision.agent, decision.by && `for ${decision.by}`, decision.profile && `profile ${decision.profile}`, decision.task && `task ${decision.task}`];
  byID("explanation-title").replaceChildren(badge(decision.outcome ?? ""), " ", visible(callName(decision)));
  byID("explanation-body").replaceChildren(facts([
    ["Why", decision.message],
    ["Observed", decision.observed && "The call ran all the same."],
    ["Effects", effects(decision.requests ?? [], reasons)],
    ["Arguments", fields(list)],
    ["Agent", who.filter(Boolean).join(" · ")],
    ["Grants", decision.grants && code(decision.grants.join(", "))],
    ["Request", decision.approval && code(decision.approval)],
    ["Result", result && `${result.success ? "Succeeded" : "Failed"} in ${(result.duration_us ?? 0) / 1000} ms. ${result.message ?? ""}`],
    ["Decision", el("span", {}, code(decision.id ?? ""), quiet(" at ", when(decision.time), decision.door && `, through ${decision.door}`))],
  ]));
  const dialog = /** @type {HTMLDialogElement} */ (byID("explanation"));
  // The row that had the focus may have been drawn anew by then.
  const opener = document.activeElement?.id ?? "";
  dialog.onclose = () => document.getElementById(opener)?.focus();
  dialog.showModal();
}

/** @param {import("./api.js").Effect} effect */
function reasons({ policies, findings, remedy }) {
  const lines = findings?.map(finding) ?? (policies ?? []).map((policy) => el("p", { className: "quiet" }, "by ", code(policy)));
  return remedy ? [...lines, el("p", { className: "remedy" }, "To allow it: ", remedy)] : lines;
}

/** @param {import("./api.js").Finding} finding */
function finding({ policy, file, line, effect, clause, error }) {
  const verb = error ? "failed on" : effect === "forbid" ? "applies" : "needs";
  return el("p", { className: "quiet" }, `${effect} `, code(policy), file && ` (${file}:${line})`, ` ${verb} `, clause && code(clause), error && `: ${error}`);
}
