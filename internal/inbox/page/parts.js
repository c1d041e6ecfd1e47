// The parts of a call, as a waiting card and an explanation both show them.

import { all, badge, block, brief, code, el, quiet } from "./dom.js";

/**
 * Returns rows of a label and its content, without the rows that have none.
 * @param {[string, Node | string | undefined | false][]} rows
 */
export const facts = (rows) =>
  el("dl", { className: "facts" }, all(rows.flatMap(([label, content]) => (content ? [el("dt", {}, label), el("dd", {}, content)] : []))));

/**
 * Lists what a call touches, the refused things first.
 * @param {import("./api.js").Effect[]} requests
 * @param {(effect: import("./api.js").Effect) => Node[]} [details]
 */
export function effects(requests, details = () => []) {
  /** @param {import("./api.js").Effect} effect */
  const rank = ({ outcome }) => ["deny", "ask", "allow"].indexOf(outcome);
  const sorted = requests.toSorted((a, b) => rank(a) - rank(b));
  return sorted.length > 0 && el("div", { className: "effects" }, all(sorted.flatMap((effect) => [
    badge(effect.outcome),
    el("div", {},
      effect.resource.type === "Tool" ? quiet("call ") : el("span", {}, code(effect.action), quiet(" on ")),
      brief(effect.resource.id),
      ...(effect.labels ?? []).map((label) => badge(label, "label")),
      ...details(effect)),
  ])));
}

/**
 * Lists arguments. A value is folded only when a diff shows it.
 * @param {import("./api.js").Field[]} list
 * @param {import("./api.js").Effect[]} requests what the call touches
 */
export function fields(list, requests) {
  const runs = requests.some(({ resource }) => resource.type === "Command");
  return list.length > 0 && el("dl", { className: runs ? "fields command" : "fields" }, all(list.flatMap(({ name, text, in_diff }) => [
    el("dt", {}, code(name)),
    el("dd", {}, in_diff ? el("details", {}, el("summary", {}, "Shown as a change below"), block(text)) : block(text)),
  ])));
}

/** @param {string[] | undefined} names */
export const names = (names) => !!names?.length && el("ul", {}, all(names.map((name) => el("li", {}, code(name)))));
