// The inbox: a card for each call that waits.

import { api } from "./api.js";
import { all, byID, callName, code, el, notify, quiet, visible, when } from "./dom.js";
import { effects, facts, fields } from "./parts.js";

/** How long a card that has just appeared or moved ignores answers, so that a click meant for another cannot land on it. */
const settleMS = 600;
let movedAt = 0;

/** Brings the cards up to date. Those that stay are not touched, and new ones go last. */
export async function refreshCalls() {
  /** @type {{id: string}[]} */
  const held = await api("approvals");
  const list = byID("calls");
  const ids = new Set(held.map(({ id }) => `call-${id}`));
  for (const card of [...list.children].filter(({ id }) => !ids.has(id))) remove(card);
  byID("waiting").textContent = String(held.length);
  byID("waiting").hidden = held.length === 0;
  byID("no-calls").hidden = held.length > 0;
  document.title = held.length > 0 ? `(${held.length}) knotrust` : "knotrust";
  for (const { id } of held.filter(({ id }) => !document.getElementById(`call-${id}`))) {
    list.append(card(await api(`approvals/${encodeURIComponent(id)}`)));
  }
}

/** @param {Element} card */
function remove(card) {
  if (!card.isConnected) return;
  const next = card.contains(document.activeElement) && (card.nextElementSibling ?? card.previousElementSibling);
  card.remove();
  movedAt = performance.now();
  if (next instanceof HTMLElement) next.focus();
}

/** @param {import("./api.js").Review} call */
function card(call) {
  const who = [call.agent, call.by && `for ${call.by}`, call.task && `task ${call.task}`];
  const node = el("article", { id: `call-${call.id}`, className: "card stop", tabIndex: -1, ariaLabel: callName(call) },
    el("div", { className: "row head" },
      el("h2", {}, callName(call)),
      quiet(who.filter(Boolean).join(" · ")),
      el("span", { className: "quiet end" }, code(call.id), " · expires ", when(call.expires))),
    facts([
      ["Effects", effects(call.requests)],
      ["Folder", call.elsewhere && call.dir && code(call.dir)],
      ["Arguments", fields(call.fields)],
      ["Change", call.diff && diff(call.diff)],
    ]));
  node.append(answers(call, node));
  return node;
}

/** @param {string} text a unified diff */
function diff(text) {
  /** @type {Record<string, string>} */
  const kinds = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };
  const lines = text.replace(/\n$/, "").split("\n");
  return el("pre", { className: "diff" }, all(lines.map((line) => el("span", { className: kinds[line[0]] ?? "" }, visible(line, "\t")))));
}

/**
 * @param {import("./api.js").Review} call
 * @param {HTMLElement} node the call's card
 */
function answers(call, node) {
  const shownAt = performance.now();
  const problem = el("p", { className: "banner", role: "alert", hidden: true });
  let busy = false;
  /**
   * @param {"approve" | "reject"} verb
   * @param {{for?: string, why?: string}} body
   */
  async function answer(verb, body) {
    if (busy || performance.now() - Math.max(shownAt, movedAt) < settleMS) return notify("The list has just changed. Look again, then answer.");
    busy = true;
    try {
      await api(`approvals/${encodeURIComponent(call.id)}/${verb}`, body);
      notify(`${verb === "approve" ? "Approved" : "Rejected"} ${callName(call)}.`);
      remove(node);
    } catch (error) {
      problem.replaceChildren(visible(/** @type {Error} */ (error).message, "\n"));
      problem.hidden = false;
    }
    busy = false;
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
      el("span", { className: "joined end" }, why, el("button", { name: "reject", className: "danger", onclick: reject }, "Reject"))),
    problem,
    el("p", { className: "quiet" }, ...(call.offer ? ["Allowing for a while grants ", code(call.offer)] : [call.only_once])));
}
