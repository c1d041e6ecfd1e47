// The inbox: a card for each call that waits.

import { api, Gone, messageOf } from "./api.js";
import { all, brief, byID, callName, code, dotted, el, notify, quiet, warn, when } from "./dom.js";
import { effects, facts, fields } from "./parts.js";
import { offerRule } from "./rule.js";
import { visible } from "./text.js";

/** How long a card that has just appeared or moved ignores answers, so that a click meant for another cannot land on it. */
const settleMS = 600;
const maxCards = 50;
let movedAt = 0;

/**
 * Brings the cards up to date. Those that stay are not touched, and new ones go last.
 * @param {import("./api.js").Status} status
 */
export async function refreshCalls(status) {
  /** @type {{id: string}[]} */
  const held = await api("approvals");
  const list = byID("calls");
  const ids = new Set(held.map(({ id }) => `call-${id}`));
  for (const card of [...list.children].filter(({ id }) => !ids.has(id))) withdraw(card);
  byID("waiting").textContent = String(held.length);
  byID("waiting").hidden = held.length === 0;
  byID("no-calls").hidden = held.length > 0;
  byID("more-calls").textContent = held.length > maxCards ? `${held.length - maxCards} more wait behind these.` : "";
  document.title = held.length > 0 ? `(${held.length}) knotrust` : "knotrust";
  for (const { id } of held.slice(0, maxCards).filter(({ id }) => !document.getElementById(`call-${id}`))) {
    try {
      list.append(card(await review(id), status));
    } catch (error) {
      if (!(error instanceof Gone)) throw error;
    }
  }
}

/**
 * @param {string} id
 * @returns {Promise<import("./api.js").Review>}
 */
const review = (id) => api(`approvals/${encodeURIComponent(id)}`);

/**
 * Removes the card of a call that no longer waits. Whoever was writing an answer on it is told what became of it.
 * @param {Element} card
 */
function withdraw(card) {
  if (card.querySelector("input")?.value && !card.ariaBusy) review(card.id.replace("call-", "")).catch((error) => warn(messageOf(error)));
  remove(card);
}

/** @param {Element} card */
function remove(card) {
  if (!card.isConnected) return;
  const next = card.contains(document.activeElement) && (card.nextElementSibling ?? card.previousElementSibling);
  card.remove();
  movedAt = performance.now();
  if (next instanceof HTMLElement) next.focus();
}

/**
 * @param {import("./api.js").Review} call
 * @param {import("./api.js").Status} status
 */
function card(call, status) {
  const node = el("article", { id: `call-${call.id}`, className: "card stop", tabIndex: -1, ariaLabel: callName(call) },
    el("div", { className: "row head" },
      el("h2", {}, callName(call)),
      quiet(dotted(call.agent, call.by && `for ${call.by}`, call.task && `task ${call.task}`)),
      el("span", { className: "quiet end" }, code(call.id), " · expires ", when(call.expires))),
    facts([
      ["Why", call.why],
      ["Effects", effects(call.requests)],
      ["Folder", call.elsewhere && call.dir && code(call.dir)],
      ["Arguments", fields(call.fields, call.requests)],
      ["Change", call.diff && diff(call.diff)],
    ]));
  node.append(answers(call, node, status));
  return node;
}

/** @param {string} text a unified diff, or a patch */
function diff(text) {
  /** @type {Record<string, string>} */
  const kinds = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk", "*": "file" };
  const lines = text.replace(/\n$/, "").split("\n");
  return el("pre", { className: "diff" }, all(lines.map((line) => el("span", { className: kinds[line[0]] ?? "" }, visible(line, "\t")))));
}

/**
 * @param {import("./api.js").Review} call
 * @param {HTMLElement} node the call's card
 * @param {import("./api.js").Status} status
 */
function answers(call, node, status) {
  const shownAt = performance.now();
  /**
   * @param {"approve" | "reject"} verb
   * @param {{for?: string, why?: string}} body
   */
  async function answer(verb, body) {
    if (node.ariaBusy) return;
    if (performance.now() - Math.max(shownAt, movedAt) < settleMS) return notify("The list has just changed. Look again, then answer.");
    node.ariaBusy = "true";
    try {
      await api(`approvals/${encodeURIComponent(call.id)}/${verb}`, body);
      notify(`${verb === "approve" ? "Approved" : "Rejected"} ${callName(call)}.`);
      remove(node);
    } catch (error) {
      warn(`Your answer to ${callName(call)} was not confirmed: ${messageOf(error)}`);
      node.ariaBusy = null;
    }
  }

  const period = el("select", { ariaLabel: "How long" },
    new Option("15 minutes", "15m"), new Option("1 hour", "1h", true, true), new Option("8 hours", "8h"));
  const why = el("input", { ariaLabel: "Why you reject it", placeholder: "Tell the agent why (optional)" });
  const reject = () => answer("reject", { why: why.value });
  why.onkeydown = (event) => void (event.key === "Enter" && !event.isComposing && reject());
  return el("div", { className: "answer" },
    el("div", { className: "row" },
      el("button", { name: "once", className: "primary", onclick: () => answer("approve", {}) }, "Approve once"),
      call.offer && el("span", { className: "joined" },
        el("button", { name: "while", onclick: () => answer("approve", { for: period.value }) }, "Allow for"), period),
      status.personal && el("button", { id: `always-${call.id}`, name: "always", onclick: () => offerRule(call.id) }, "Always…"),
      el("span", { className: "joined end" }, why, el("button", { name: "reject", className: "danger", onclick: reject }, "Reject"))),
    el("div", { className: "quiet" }, ...(call.offer ? ["Allowing for a while grants ", brief(call.offer)] : [call.only_once])));
}
