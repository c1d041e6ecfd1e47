// The dialog that turns an ask into a lasting rule.

import { api, messageOf } from "./api.js";
import { all, block, code, el, notify, showDialog, warn } from "./dom.js";
import { facts } from "./parts.js";

/**
 * @param {string} id a held call's or a decision's
 * @param {boolean} [wholeHost] whether a URL stands for every path on its host
 */
export async function offerRule(id, wholeHost = false) {
  try {
    show(id, wholeHost, await api(`rules/${encodeURIComponent(id)}?host=${wholeHost}`));
  } catch (error) {
    showDialog(["No lasting rule"], facts([["Why", messageOf(error)]]));
  }
}

/**
 * @param {string} id
 * @param {boolean} wholeHost
 * @param {import("./api.js").Rule} rule
 */
function show(id, wholeHost, rule) {
  async function add() {
    dialog.close();
    try {
      await api(`rules/${encodeURIComponent(id)}/add?host=${wholeHost}`, { cedar: rule.cedar });
      notify("The rule is in force.");
    } catch (error) {
      warn(`Adding the rule was not confirmed: ${messageOf(error)}`);
    }
  }

  const otherReach = wholeHost ? "Only this address" : "The whole host";
  const dialog = showDialog(["Always allow this?"],
    facts([
      ["In words", el("ul", {}, all(rule.words.map((sentence) => el("li", {}, sentence))))],
      ["In Cedar", el("div", { className: "cedar command" }, block(rule.cedar))],
      ["Warnings", rule.warnings?.join(" ")],
      ["Holds", el("span", {}, "For you, in this repository, until you delete ", code(rule.file ?? ""))],
    ]),
    el("div", { className: "answer" }, el("div", { className: "row" },
      el("button", { name: "add", className: "primary", onclick: add }, "Add the rule"),
      !!rule.names_url && el("button", { id: "reach", onclick: () => offerRule(id, !wholeHost) }, otherReach))));
}
